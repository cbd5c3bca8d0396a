#pragma once

#include "backend/cuda/kernels/tiling.cuh"

// Two sums for each channel of a tensor, without atomics and so always in the same order: each block of
// a first kernel leaves partial sums in the scratch memory, and a small second kernel adds them up.

namespace stoker::cuda {

struct alignas(8) SumPair {
    float first, second;
};

/// The scratch memory, as such a pair of kernels uses it.
struct ChannelSums {
    SumPair* partial;  ///< [parts][channels]
    SumPair* results;  ///< [channels], for the second kernel to pass something on.
    int32_t parts, channels;
};

/// Makes the tiling's partial sums fit the scratch memory.
inline ChannelSums place_sums(const Lane& lane, Tiling& tiling) {
    const int channels = tiling.extent.channels;
    const size_t room = kScratchFloats / 2 / channels;
    require(room >= 2, "at most 262144 channels in a layer");
    tiling.grid.y = std::min(tiling.grid.y, static_cast<unsigned>(room - 1));
    auto* pairs = reinterpret_cast<SumPair*>(lane.scratch);
    return {pairs + channels, pairs, static_cast<int32_t>(tiling.grid.y), channels};
}

/// Ends the first kernel. Every thread of the block must call it.
template <int N>
__device__ __forceinline__ void store_partial_sums(const ChannelSums& sums, const SumPair (&own)[N]) {
    __shared__ SumPair staged[N][kBlockThreads + 1];  // the extra column spreads reads over the banks
    const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
#pragma unroll
    for (int i = 0; i < N; ++i) staged[i][thread] = own[i];
    __syncthreads();

    const int channel = static_cast<int>(blockIdx.x * blockDim.x * N + thread);
    if (thread >= blockDim.x * N || channel >= sums.channels) return;
    SumPair total = {};
    for (unsigned row = 0; row < blockDim.y; ++row) {
        const SumPair pair = staged[thread % N][row * blockDim.x + thread / N];
        total.first += pair.first;
        total.second += pair.second;
    }
    sums.partial[blockIdx.y * sums.channels + channel] = total;
}

constexpr int kTotalColumns = 8;
constexpr int kTotalRows = kBlockThreads / kTotalColumns;

/// The body of the second kernel: one thread calls `finish(channel, total)` for each channel.
template <typename Finish>
__device__ __forceinline__ void for_each_total(const ChannelSums& sums, const Finish& finish) {
    __shared__ SumPair staged[kTotalRows][kTotalColumns];
    await_turn();
    const int channel = own_channel<1>();
    SumPair total = {};
    if (channel < sums.channels) {
#pragma unroll 4
        for (int part = static_cast<int>(threadIdx.y); part < sums.parts; part += kTotalRows) {
            const SumPair pair = sums.partial[part * sums.channels + channel];
            total.first += pair.first;
            total.second += pair.second;
        }
    }
    staged[threadIdx.y][threadIdx.x] = total;
    __syncthreads();

    if (threadIdx.y != 0 || channel >= sums.channels) return;
    for (int row = 1; row < kTotalRows; ++row) {
        total.first += staged[row][threadIdx.x].first;
        total.second += staged[row][threadIdx.x].second;
    }
    finish(channel, total);
}

template <typename Kernel, typename... Arguments>
void launch_totals(const Lane& lane, Kernel* kernel, const ChannelSums& sums, const Arguments&... arguments) {
    launch_early(lane.launches_early, kernel, dim3(divide_up(sums.channels, kTotalColumns)),
                 dim3(kTotalColumns, kTotalRows), lane.stream, sums, arguments...);
}

}  // namespace stoker::cuda
