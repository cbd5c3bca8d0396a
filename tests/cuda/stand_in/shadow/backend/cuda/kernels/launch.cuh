#pragma once

// Takes the place of the back end's file of this name, and lets a host compiler build the kernels.

#include <cuda_runtime.h>

#include <cstdint>
#include <tuple>

#include "backend/cuda/status.h"
#include "cuda/stand_in/threads.h"

// NOLINTBEGIN(bugprone-reserved-identifier): the names are CUDA's

// Blocks run one after another, so one copy serves them all. The runtime's header defines it as nothing.
#undef __shared__
#define __shared__ static
#undef __launch_bounds__
#define __launch_bounds__(...)

inline void __syncthreads() {
    stoker::stand_in::block_barrier();
}

inline uint32_t __umulhi(uint32_t a, uint32_t b) {
    return static_cast<uint32_t>(uint64_t{a} * b >> 32);
}

// NOLINTEND(bugprone-reserved-identifier)

namespace stoker::cuda {

inline const uint3& threadIdx = stand_in::place.thread;
inline const uint3& blockIdx = stand_in::place.block;
inline const dim3& blockDim = stand_in::place.block_size;
inline const dim3& gridDim = stand_in::place.grid_size;

template <typename T>
void check_parameter([[maybe_unused]] T value) {
#if __has_builtin(__builtin_clear_padding)  // or stale bytes could pass for a pointer
    if constexpr (alignof(T) >= alignof(void*)) {
        __builtin_clear_padding(&value);
        stand_in::check_argument(&value, sizeof(T));
    }
#endif
}

template <typename... Parameters, typename... Arguments>
void launch(void (*kernel)(Parameters...), dim3 grid, dim3 block, cudaStream_t stream,
            const Arguments&... arguments) {
    (check_parameter<Parameters>(arguments), ...);
    const auto body = [kernel, frozen = std::tuple<Parameters...>(arguments...)] {
        std::apply(kernel, frozen);
    };
    check(stand_in::queue_kernel(stream, grid, block, body), "launching a kernel");
}

/// Here each kernel ends before the next starts.
inline void await_turn() {}

template <typename Kernel, typename... Arguments>
void launch_early(bool /*early*/, Kernel* kernel, const Arguments&... arguments) {
    launch(kernel, arguments...);
}

}  // namespace stoker::cuda
