#pragma once

#include "backend/cuda/kernels/pack.cuh"

// The instructions of compute capability 8.0 that a matrix product needs. For an older one they do nothing,
// and are never reached. The tests put a file of their own in this one's place.

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
#define STOKER_SM80(...) asm volatile(__VA_ARGS__)
#else
#define STOKER_SM80(...)
#endif

namespace stoker::cuda {

__device__ __forceinline__ uint32_t shared_address(const void* pointer) {
    return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

/// Starts to copy 16 bytes into shared memory, or to clear them unless `exists`.
template <bool will_be_read_again>
__device__ __forceinline__ void start_copy([[maybe_unused]] uint4* target,
                                           [[maybe_unused]] const void* source,
                                           [[maybe_unused]] bool exists) {
    if constexpr (will_be_read_again) {
        STOKER_SM80("cp.async.ca.shared.global [%0], [%1], 16, %2;"
                    :
                    : "r"(shared_address(target)), "l"(__cvta_generic_to_global(source)), "r"(exists ? 16 : 0)
                    : "memory");
    } else {
        STOKER_SM80("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                    :
                    : "r"(shared_address(target)), "l"(__cvta_generic_to_global(source)), "r"(exists ? 16 : 0)
                    : "memory");
    }
}

/// The copies that this thread has started since the last call become one group.
__device__ __forceinline__ void close_copy_group() {
    STOKER_SM80("cp.async.commit_group;" : : : "memory");
}

/// Waits for all of this thread's groups but the newest `left`.
template <int left>
__device__ __forceinline__ void wait_for_copy_groups() {
    STOKER_SM80("cp.async.wait_group %0;" : : "n"(left) : "memory");
}

/// A warp's 16 rows of 16 values. Its words are the upper left, lower left, upper right and lower right
/// quarter.
template <typename T>
struct Fragment {
    uint32_t words[4];

    /// `chunk(row, side)` is where in shared memory the left (0) or right (1) half of that row lies.
    template <typename Locator>
    __device__ __forceinline__ void load(const Locator& chunk) {
        [[maybe_unused]] const uint4* own = chunk(threadIdx.x % 16, threadIdx.x / 16 % 2);
        STOKER_SM80("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                    : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                    : "r"(shared_address(own))
                    : "memory");
    }
};

template <typename T>
using PixelFragment = Fragment<T>;
template <typename T>
using FilterFragment = Fragment<T>;

/// Adds the products of 16 pixels and 16 filters. For lane l of the warp, sums[h][2 * i + j] belongs to pixel
/// 8 * i + l / 4, and to filter 8 * h + 2 * (l % 4) + j.
template <typename T>
__device__ __forceinline__ void multiply_add([[maybe_unused]] const PixelFragment<T>& a,
                                             [[maybe_unused]] const FilterFragment<T>& b,
                                             [[maybe_unused]] float (&sums)[2][4]) {
#define STOKER_MMA(type)                                                                               \
    STOKER_SM80("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                                 \
                ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                 \
                : "+f"(sums[h][0]), "+f"(sums[h][1]), "+f"(sums[h][2]), "+f"(sums[h][3])               \
                : "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), "r"(a.words[3]), "r"(b.words[h]), \
                  "r"(b.words[h + 2]))
#pragma unroll
    for (int h = 0; h < 2; ++h) {
        if constexpr (std::is_same_v<T, __half>) {
            STOKER_MMA("f16");
        } else {
            STOKER_MMA("bf16");
        }
    }
#undef STOKER_MMA
}

}  // namespace stoker::cuda

#undef STOKER_SM80
