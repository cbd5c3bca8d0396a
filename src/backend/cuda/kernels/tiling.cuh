#pragma once

#include "backend/cuda/kernels/launch.cuh"

#include <algorithm>
#include <climits>

#include "backend/cuda/kernels/kernels.h"

// How threads cover an NHWC tensor. Along x they take adjacent packs of channels, and along y they stride
// over the pixels. So a warp's accesses coalesce, a thread keeps its channels' parameters in registers,
// and no index needs a division.

namespace stoker::cuda {

constexpr int kBlockThreads = 256;

template <typename T>
__host__ __device__ constexpr T divide_up(T value, T divisor) {
    return (value + divisor - 1) / divisor;
}

struct Extent {
    uint32_t pixels;
    int32_t channels;
};

struct Tiling {
    Extent extent;
    dim3 grid, block;
};

/// As many blocks as the device runs at once, so that there is no second, partly empty wave.
template <typename Kernel>
int resident_blocks(const Lane& lane, Kernel* kernel, int threads) {
    int blocks = 0;
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, reinterpret_cast<const void*>(kernel),
                                                        threads, 0),
          "loading a kernel");
    return std::max(blocks, 1) * lane.multiprocessors;
}

/// Each thread takes `width` channels, and at least `thread_pixels` pixels where there are that many.
template <typename Kernel>
Tiling tile(const Lane& lane, Kernel* kernel, const Tensor& tensor, int width, int thread_pixels) {
    require(tensor.pixels() <= INT_MAX, "fewer than 2^31 pixels in a mini-batch: raise subdivisions");
    const int packs = tensor.channels / width;
    const int tiles = divide_up(packs, width == 1 ? 64 : 16);
    const int columns = divide_up(packs, tiles);
    const int rows = kBlockThreads / columns;
    const size_t useful = divide_up(tensor.pixels(), static_cast<size_t>(rows) * thread_pixels);
    const size_t resident = std::max(resident_blocks(lane, kernel, columns * rows) / tiles, 1);
    return {{static_cast<uint32_t>(tensor.pixels()), tensor.channels},
            dim3(tiles, static_cast<unsigned>(std::min(useful, resident))),
            dim3(columns, rows)};
}

/// Launches a kernel whose first parameter is the Extent of `tensor`.
template <typename Kernel, typename... Arguments>
void launch_over(const Lane& lane, Kernel* kernel, const Tensor& tensor, int width,
                 const Arguments&... arguments) {
    const Tiling tiling = tile(lane, kernel, tensor, width, 2);
    launch(kernel, tiling.grid, tiling.block, lane.stream, tiling.extent, arguments...);
}

/// The same over a given tiling, for a kernel that begins with await_turn().
template <typename Kernel, typename... Arguments>
void launch_tiles(const Lane& lane, Kernel* kernel, const Tiling& tiling, const Arguments&... arguments) {
    launch_early(lane.launches_early, kernel, tiling.grid, tiling.block, lane.stream, tiling.extent,
                 arguments...);
}

/// This thread's first channel. In the last tile it may lie past the tensor's.
template <int width>
__device__ __forceinline__ int own_channel() {
    return static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x) * width;
}

template <typename Visitor>
__device__ __forceinline__ void for_own_pixels(uint32_t pixels, const Visitor& visit) {
    const uint32_t step = gridDim.y * blockDim.y;
    for (uint32_t pixel = blockIdx.y * blockDim.y + threadIdx.y; pixel < pixels; pixel += step) visit(pixel);
}

/// Calls `use(pixel, load(pixel))` for this thread's pixels, with `depth` loads in flight. The compiler
/// cannot arrange that itself, since an output may be an input.
template <int depth, typename Load, typename Use>
__device__ __forceinline__ void stream_own_pixels(uint32_t pixels, const Load& load, const Use& use) {
    const uint32_t step = gridDim.y * blockDim.y;
    for (uint32_t first = blockIdx.y * blockDim.y + threadIdx.y; first < pixels; first += depth * step) {
        decltype(load(first)) loaded[depth] = {};
#pragma unroll
        for (int i = 0; i < depth; ++i) {
            if (first + i * step < pixels) loaded[i] = load(first + i * step);
        }
#pragma unroll
        for (int i = 0; i < depth; ++i) {
            if (first + i * step < pixels) use(first + i * step, loaded[i]);
        }
    }
}

template <typename First, typename Second = First>
struct Both {
    First first;
    Second second;
};

}  // namespace stoker::cuda
