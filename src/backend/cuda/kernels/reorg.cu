#include "backend/cuda/kernels/divisor.cuh"
#include "backend/cuda/kernels/pack.cuh"
#include "backend/cuda/kernels/tiling.cuh"

// Both orders are permutations, so one kernel serves both directions, and no two threads write one value.

namespace stoker::cuda {
namespace {

template <typename T, int N>
__device__ __forceinline__ void move_pack(T* in_fine, T* in_coarse, bool forward) {
    Pack<T, N>::load(forward ? in_fine : in_coarse).store(forward ? in_coarse : in_fine);
}

/// Threads cover the fine tensor. A pixel's channels stay together, so both sides coalesce.
template <typename V>
__global__ void reorg_blocks_kernel(Extent extent, V fine, PixelGrid fine_grid, Divisor stride, bool forward,
                                    V coarse, PixelGrid coarse_grid) {
    const int channel = own_channel<V::kWidth>();
    if (channel >= extent.channels) return;
    for_own_pixels(extent.pixels, [&](uint32_t pixel) {
        const Position at = fine_grid.position(pixel);
        const int row = stride.quotient(at.row), column = stride.quotient(at.column);
        const int cell =
            (at.row - row * stride.value()) * stride.value() + at.column - column * stride.value();
        move_pack<typename V::Value, V::kWidth>(
            fine.at(pixel, channel),
            coarse.at(coarse_grid.pixel(at.image, row, column), cell * extent.channels + channel), forward);
    });
}

/// Threads cover the coarse tensor; the order scatters neighbours, so only that side coalesces. A grid also
/// splits a place in one image's NCHW memory, with the channel as its "image".
template <typename T>
__global__ void reorg_yolov2_kernel(Extent extent, View<T, 1> fine, PixelGrid fine_grid, Divisor stride,
                                    Divisor thin_channels, bool forward, View<T, 1> coarse,
                                    PixelGrid coarse_grid) {
    const int channel = own_channel<1>();
    if (channel >= extent.channels) return;
    const int s = stride.value();
    for_own_pixels(extent.pixels, [&](uint32_t pixel) {
        const Position at = coarse_grid.position(pixel);
        const Position target = fine_grid.position(coarse_grid.pixel(channel, at.row, at.column));
        const int cell = thin_channels.quotient(target.image);
        const int plane = target.image - cell * thin_channels.value();
        const int down = stride.quotient(cell), across = cell - down * s;
        const int line = (plane * fine_grid.height() + target.row) * s + down;
        const Position source = fine_grid.position((line * fine_grid.width() + target.column) * s + across);
        move_pack<T, 1>(fine.at(fine_grid.pixel(at.image, source.row, source.column), source.image),
                        coarse.at(pixel, channel), forward);
    });
}

}  // namespace

void reorganize(const Lane& lane, const Tensor& x, ReorgOrder order, const Tensor& y) {
    const bool forward = y.pixels() < x.pixels();
    const Tensor& fine = forward ? x : y;
    const Tensor& coarse = forward ? y : x;
    const int stride = fine.width / coarse.width;
    with_view({fine, coarse}, [&](auto view) {
        using V = decltype(view);
        using T = typename V::Value;
        if (order == ReorgOrder::blocks) {
            launch_over(lane, reorg_blocks_kernel<V>, fine, V::kWidth, view, PixelGrid(fine), Divisor(stride),
                        forward, V(coarse), PixelGrid(coarse));
        } else {
            launch_over(lane, reorg_yolov2_kernel<T>, coarse, 1, View<T, 1>(fine), PixelGrid(fine),
                        Divisor(stride), Divisor(fine.channels / (stride * stride)), forward,
                        View<T, 1>(coarse), PixelGrid(coarse));
        }
    });
}

}  // namespace stoker::cuda
