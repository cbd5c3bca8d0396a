#include "backend/cuda/kernels/divisor.cuh"
#include "backend/cuda/kernels/ending.cuh"
#include "backend/cuda/kernels/tiling.cuh"

// A layer's bias, activation and shortcut in one pass: after cuDNN's convolution, or after a depthwise one.

namespace stoker::cuda {
namespace {

template <typename T, int N>
__global__ void __launch_bounds__(kBlockThreads)
    end_layer_kernel(Extent extent, View<T, N> sums, Ending<T> ending) {
    using Loaded = Both<Pack<T, N>>;
    await_turn();
    const int channel = own_channel<N>();
    if (channel >= extent.channels) return;
    float bias[N];
    ending.load_bias(channel, bias);
    stream_own_pixels<2>(
        extent.pixels,
        [&](uint32_t pixel) {
            return Loaded{sums.load(pixel, channel), ending.template load_addend<N>(pixel, channel)};
        },
        [&](uint32_t pixel, const Loaded& loaded) {
            float values[N];
            loaded.first.unpack(values);
            ending.store(pixel, channel, values, bias, loaded.second);
        });
}

struct DepthwiseWindow {
    int size, stride_y, stride_x, padding, dilation;
};

template <typename T, int N>
__global__ void __launch_bounds__(kBlockThreads)
    depthwise_kernel(Extent extent, View<T, N> x, PixelGrid x_grid, DepthwiseWindow window, const T* kernel,
                     PixelGrid y_grid, Ending<T> ending) {
    await_turn();
    const int channel = own_channel<N>();
    if (channel >= extent.channels) return;
    float bias[N];
    ending.load_bias(channel, bias);
    for_own_pixels(extent.pixels, [&](uint32_t pixel) {
        const Position at = y_grid.position(pixel);
        const Pack<T, N> addend = ending.template load_addend<N>(pixel, channel);
        float sums[N] = {};
        for (int down = 0; down < window.size; ++down) {
            const int row = at.row * window.stride_y - window.padding + down * window.dilation;
            if (row < 0 || row >= x_grid.height()) continue;
#pragma unroll 3
            for (int across = 0; across < window.size; ++across) {
                const int column = at.column * window.stride_x - window.padding + across * window.dilation;
                Pack<T, N> under = {};
                if (column >= 0 && column < x_grid.width())
                    under = x.load(x_grid.pixel(at.image, row, column), channel);
                float values[N], weights[N];
                under.unpack(values);
                const int cell = down * window.size + across;
                Pack<T, N>::load(kernel + (cell * extent.channels + channel)).unpack(weights);
#pragma unroll
                for (int i = 0; i < N; ++i) sums[i] += values[i] * weights[i];
            }
        }
        ending.store(pixel, channel, sums, bias, addend);
    });
}

}  // namespace

void end_layer(const Lane& lane, const Tensor& sums, const LayerEnding& ending) {
    with_view({sums, ending.addend, ending.y}, [&](auto view) {
        using T = typename decltype(view)::Value;
        constexpr int N = decltype(view)::kWidth;
        auto* const kernel = end_layer_kernel<T, N>;
        launch_tiles(lane, kernel, tile(lane, kernel, sums, N, 2), view, Ending<T>(ending));
    });
}

void convolve_depthwise(const Lane& lane, const ConvolutionShape& shape, const Tensor& x, const void* kernel,
                        const LayerEnding& ending) {
    with_view({x, ending.addend, ending.y}, [&](auto view) {
        using T = typename decltype(view)::Value;
        constexpr int N = decltype(view)::kWidth;
        auto* const code = depthwise_kernel<T, N>;
        launch_tiles(
            lane, code, tile(lane, code, ending.y, N, 1), view, PixelGrid(x),
            DepthwiseWindow{shape.size, shape.stride_y, shape.stride_x, shape.padding, shape.dilation},
            static_cast<const T*>(kernel), PixelGrid(ending.y), Ending<T>(ending));
    });
}

}  // namespace stoker::cuda
