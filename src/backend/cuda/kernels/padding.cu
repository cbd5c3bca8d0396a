#include "backend/cuda/kernels/pack.cuh"
#include "backend/cuda/kernels/tiling.cuh"
#include "stoker/backend/gpu_training.h"
#include "stoker/math/scalar.h"

// Into and out of the shapes that tensor cores want.

namespace stoker::cuda {
namespace {

constexpr int kPadWidth = 4;

struct PadValues {
    float values[kPadWidth];
};

template <typename From, typename To>
__global__ void pad_kernel(Extent extent, View<From, 1> x, Extent filled, View<To, kPadWidth> y,
                           float factor) {
    const int channel = own_channel<kPadWidth>();
    if (channel >= extent.channels) return;
    stream_own_pixels<4>(
        extent.pixels,
        [&](uint32_t pixel) {
            PadValues loaded = {};
#pragma unroll
            for (int i = 0; i < kPadWidth; ++i) {
                if (pixel < filled.pixels && channel + i < filled.channels)
                    loaded.values[i] = static_cast<float>(*x.at(pixel, channel + i)) * factor;
            }
            return loaded;
        },
        [&](uint32_t pixel, const PadValues& loaded) { y.store(pixel, channel, loaded.values); });
}

template <typename From, typename To>
void pad_as(const Lane& lane, const Tensor& x, const Tensor& y, float factor) {
    launch_over(lane, pad_kernel<From, To>, y, kPadWidth, View<From, 1>(x),
                Extent{static_cast<uint32_t>(x.pixels()), x.channels}, View<To, kPadWidth>(y), factor);
}

constexpr int kSumWidth = 4, kSumDepth = 4;
constexpr uint32_t kBlockSums = kBlockThreads * kSumWidth * kSumDepth;

/// A kernel's arguments may take 4 KB.
struct TermTable {
    static constexpr int kMost = 120;
    struct Row {
        const void* term;
        float* sums;
        uint32_t count, first_block;
        uint32_t channels, stride;
    };
    Row rows[kMost];
    int size;
};

template <typename T>
__global__ void __launch_bounds__(kBlockThreads) accumulate_kernel(const TermTable table) {
    int low = 0;
    for (int high = table.size - 1; low < high;) {
        const int middle = (low + high + 1) / 2;
        if (table.rows[middle].first_block <= blockIdx.x) {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    const TermTable::Row row = table.rows[low];
    const T* term = static_cast<const T*>(row.term);
    const uint32_t begin = (blockIdx.x - row.first_block) * kBlockSums;
    if (row.channels != row.stride || row.count - begin < kBlockSums) {
        const uint32_t end = smaller(begin + kBlockSums, row.count);
        for (uint32_t i = begin + threadIdx.x; i < end; i += kBlockThreads)
            row.sums[i] += static_cast<float>(term[i / row.channels * row.stride + i % row.channels]);
        return;
    }
    float terms[kSumDepth][kSumWidth], sums[kSumDepth][kSumWidth];
    const auto index = [&](int pack) { return begin + (pack * kBlockThreads + threadIdx.x) * kSumWidth; };
#pragma unroll
    for (int pack = 0; pack < kSumDepth; ++pack) {
        Pack<T, kSumWidth>::load(term + index(pack)).unpack(terms[pack]);
        Pack<float, kSumWidth>::load(row.sums + index(pack)).unpack(sums[pack]);
    }
#pragma unroll
    for (int pack = 0; pack < kSumDepth; ++pack) {
#pragma unroll
        for (int i = 0; i < kSumWidth; ++i) sums[pack][i] += terms[pack][i];
        Pack<float, kSumWidth>::of(sums[pack]).store(row.sums + index(pack));
    }
}

}  // namespace

void pad(const Lane& lane, const Tensor& x, const Tensor& y, float factor) {
    require(packs_evenly(y, kPadWidth), "padding to a multiple of 4 channels");
    with_type(y.type, [&](auto value) {
        using T = decltype(value);
        x.type == DataType::u8 ? pad_as<uint8_t, T>(lane, x, y, factor) : pad_as<T, T>(lane, x, y, factor);
    });
}

void accumulate_all(const Lane& lane, const Accumulation* all, size_t count) {
    for (const Accumulation *first = all, *end = all + count; first != end;) {
        TermTable table = {};
        uint32_t blocks = 0;
        const Accumulation* next = first;
        // Two terms for the same sums would race, so the second waits for the next launch.
        const auto shares_sums = [&](const Accumulation& other) { return other.sums == next->sums; };
        for (; next != end && table.size < TermTable::kMost && std::none_of(first, next, shares_sums);
             ++next) {
            const Tensor& term = next->term;
            require(term.pixels() * term.stride <= INT_MAX, "fewer than 2^31 weights in a layer");
            const auto values = static_cast<uint32_t>(term.count());
            table.rows[table.size++] = {term.data,
                                        next->sums,
                                        values,
                                        blocks,
                                        static_cast<uint32_t>(term.channels),
                                        static_cast<uint32_t>(term.stride)};
            blocks += divide_up(values, kBlockSums);
        }
        with_type(first->term.type, [&](auto value) {
            launch(accumulate_kernel<decltype(value)>, dim3(blocks), dim3(kBlockThreads), lane.stream, table);
        });
        first = next;
    }
}

}  // namespace stoker::cuda
