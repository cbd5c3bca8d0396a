#include "backend/cuda/kernels/channel_sums.cuh"
#include "backend/cuda/kernels/pack.cuh"
#include "stoker/math/batch_norm.h"

// Batch norm or bias, fused with the activation. Each direction reads the tensor twice: the pass that sums
// runs from the last pixel to the first, so that each pass starts on what the one before left in the cache.
// The activation is a uniform branch for each pack, which costs nothing beside its memory access and keeps
// the number of kernels down.

namespace stoker::cuda {
namespace {

/// Enough that a thread's reading outweighs its share of the reduction.
constexpr int kPixelsPerSum = 8;
/// Enough that a thread's pixels outweigh the loading of its channels' parameters.
constexpr int kPixelsPerAffine = 4;

/// The values of N channels, in as few loads as their address allows. Without an array, all are `absent`.
template <int N>
__device__ __forceinline__ void load_channels(const float* array, int channel, float absent,
                                              float (&values)[N]) {
    if (N > 1 && array != nullptr && reinterpret_cast<uintptr_t>(array + channel) % 16 == 0) {
        Pack<float, N>::load(array + channel).unpack(values);
        return;
    }
#pragma unroll
    for (int i = 0; i < N; ++i) values[i] = array != nullptr ? array[channel + i] : absent;
}

/// The activation's input is (x - mean) * gain + bias.
template <int N>
struct Affine {
    float mean[N], gain[N], bias[N];
    Activation activation;

    __device__ __forceinline__ Affine(const Normalization& from, int channel) : activation(from.activation) {
        const bool batch_norm = from.mean != nullptr;
        load_channels(from.mean, channel, 0, mean);
        load_channels(batch_norm ? from.scale : nullptr, channel, 1, gain);
        load_channels(from.bias, channel, 0, bias);
        if (!batch_norm) return;
        float variance[N];
        load_channels(from.variance, channel, 1, variance);
#pragma unroll
        for (int i = 0; i < N; ++i) gain[i] *= inverse_deviation(variance[i]);
    }

    template <typename T>
    __device__ __forceinline__ void centre(const Pack<T, N>& x, float (&centred)[N]) const {
        x.unpack(centred);
#pragma unroll
        for (int i = 0; i < N; ++i) centred[i] -= mean[i];
    }

    template <typename T>
    __device__ __forceinline__ void forward(const Pack<T, N>& x, float (&y)[N]) const {
        centre(x, y);
        with_activation(activation, [&](auto kind) {
#pragma unroll
            for (int i = 0; i < N; ++i) y[i] = activate<decltype(kind)::value>(y[i] * gain[i] + bias[i]);
        });
    }

    /// From x and dy, gives x - mean and the delta of the activation's input.
    template <typename T>
    __device__ __forceinline__ void backward(const Both<Pack<T, N>>& loaded, float (&centred)[N],
                                             float (&delta)[N]) const {
        centre(loaded.first, centred);
        loaded.second.unpack(delta);
        with_activation(activation, [&](auto kind) {
#pragma unroll
            for (int i = 0; i < N; ++i)
                delta[i] *= activation_slope<decltype(kind)::value>(centred[i] * gain[i] + bias[i]);
        });
    }
};

/// The pixel whose values are taken off before summing, so that a large mean cannot swamp the variance.
/// It is in the middle of the first image, as the borders are not typical.
uint32_t typical_pixel(const Tensor& x) {
    return x.height / 2 * x.width + x.width / 2;
}

template <typename V>
__global__ void __launch_bounds__(kBlockThreads)
    moments_kernel(Extent extent, V x, uint32_t typical, ChannelSums sums) {
    constexpr int N = V::kWidth;
    await_turn();
    const int channel = own_channel<N>();
    SumPair own[N] = {};
    if (channel < extent.channels) {
        float shift[N];
        x.load(typical, channel).unpack(shift);
        stream_own_pixels<4>(
            extent.pixels, [&](uint32_t pixel) { return x.load(extent.pixels - 1 - pixel, channel); },
            [&](uint32_t /*pixel*/, const auto& pack) {
                float values[N];
                pack.unpack(values);
#pragma unroll
                for (int i = 0; i < N; ++i) {
                    const float shifted = values[i] - shift[i];
                    own[i].first += shifted;
                    own[i].second += shifted * shifted;
                }
            });
    }
    store_partial_sums(sums, own);
}

template <typename T>
__global__ void statistics_kernel(ChannelSums sums, const T* shifts, float count, BatchStatistics out) {
    for_each_total(sums, [&](int channel, const SumPair& total) {
        const float offset = total.first / count;
        const float mean = static_cast<float>(shifts[channel]) + offset;
        const float variance = larger(total.second / count - offset * offset, 0.F);
        out.mean[channel] = mean;
        out.variance[channel] = variance;
        if (out.rolling_mean != nullptr)
            update_rolling(mean, variance, count, out.rate(), out.rolling_mean[channel],
                           out.rolling_variance[channel]);
    });
}

template <typename V>
__global__ void __launch_bounds__(kBlockThreads)
    normalize_kernel(Extent extent, V x, Normalization normalization, V y) {
    constexpr int N = V::kWidth;
    await_turn();
    const int channel = own_channel<N>();
    if (channel >= extent.channels) return;
    const Affine<N> affine(normalization, channel);
    stream_own_pixels<2>(
        extent.pixels, [&](uint32_t pixel) { return x.load(pixel, channel); },
        [&](uint32_t pixel, const auto& pack) {
            float values[N];
            affine.forward(pack, values);
            y.store(pixel, channel, values);
        });
}

template <typename V>
__global__ void __launch_bounds__(kBlockThreads)
    normalize_and_add_kernel(Extent extent, V x, Normalization normalization, V addend, V y) {
    constexpr int N = V::kWidth;
    using Loaded = Both<Pack<typename V::Value, N>>;
    await_turn();
    const int channel = own_channel<N>();
    if (channel >= extent.channels) return;
    const Affine<N> affine(normalization, channel);
    stream_own_pixels<2>(
        extent.pixels,
        [&](uint32_t pixel) {
            return Loaded{x.load(pixel, channel), addend.load(pixel, channel)};
        },
        [&](uint32_t pixel, const Loaded& loaded) {
            float values[N], terms[N];
            affine.forward(loaded.first, values);
            loaded.second.unpack(terms);
#pragma unroll
            for (int i = 0; i < N; ++i) values[i] += terms[i];
            y.store(pixel, channel, values);
        });
}

/// Sums the delta of the activation's input, and its product with x - mean.
template <typename V>
__global__ void __launch_bounds__(kBlockThreads)
    delta_sums_kernel(Extent extent, V x, Normalization normalization, V dy, ChannelSums sums) {
    constexpr int N = V::kWidth;
    await_turn();
    using Loaded = Both<Pack<typename V::Value, N>>;
    const int channel = own_channel<N>();
    SumPair own[N] = {};
    if (channel < extent.channels) {
        const Affine<N> affine(normalization, channel);
        const uint32_t last = extent.pixels - 1;
        stream_own_pixels<2>(
            extent.pixels,
            [&](uint32_t pixel) {
                return Loaded{x.load(last - pixel, channel), dy.load(last - pixel, channel)};
            },
            [&](uint32_t /*pixel*/, const Loaded& loaded) {
                float centred[N], delta[N];
                affine.backward(loaded, centred, delta);
#pragma unroll
                for (int i = 0; i < N; ++i) {
                    own[i].first += delta[i];
                    own[i].second += delta[i] * centred[i];
                }
            });
    }
    store_partial_sums(sums, own);
}

/// Leaves in `sums.results` what flows back through the mean and through the variance.
__global__ void parameter_deltas_kernel(ChannelSums sums, const float* variance, float count,
                                        NormalizationDeltas deltas) {
    for_each_total(sums, [&](int channel, const SumPair& total) {
        if (deltas.bias != nullptr) deltas.bias[channel] += total.first;
        if (variance == nullptr) return;
        const float inverse = inverse_deviation(variance[channel]);
        if (deltas.scale != nullptr) deltas.scale[channel] += total.second * inverse;
        sums.results[channel] = {total.first / count, total.second * inverse * inverse / count};
    });
}

// For Turing, ptxas would spill to fit three blocks on a multiprocessor. 0 leaves the choice to it.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
constexpr int kInputDeltaBlocks = 2;
#else
constexpr int kInputDeltaBlocks = 0;
#endif

/// `through_statistics` is null without batch norm.
template <typename V>
__global__ void __launch_bounds__(kBlockThreads, kInputDeltaBlocks)
    input_delta_kernel(Extent extent, V x, Normalization normalization, V dy,
                       const SumPair* through_statistics, V dx) {
    constexpr int N = V::kWidth;
    await_turn();
    using Loaded = Both<Pack<typename V::Value, N>>;
    const int channel = own_channel<N>();
    if (channel >= extent.channels) return;
    const Affine<N> affine(normalization, channel);
    SumPair through[N] = {};
    if (through_statistics != nullptr) {
#pragma unroll
        for (int i = 0; i < N; ++i) through[i] = through_statistics[channel + i];
    }
    stream_own_pixels<2>(
        extent.pixels,
        [&](uint32_t pixel) {
            return Loaded{x.load(pixel, channel), dy.load(pixel, channel)};
        },
        [&](uint32_t pixel, const Loaded& loaded) {
            float centred[N], delta[N];
            affine.backward(loaded, centred, delta);
#pragma unroll
            for (int i = 0; i < N; ++i)
                delta[i] = affine.gain[i] * (delta[i] - through[i].first - centred[i] * through[i].second);
            dx.store(pixel, channel, delta);
        });
}

template <typename V, typename Kernel, typename... Arguments>
void launch_affine(const Lane& lane, Kernel* kernel, const Tensor& x, const Arguments&... arguments) {
    launch_tiles(lane, kernel, tile(lane, kernel, x, V::kWidth, kPixelsPerAffine), V(x), arguments...);
}

}  // namespace

void batch_statistics(const Lane& lane, const Tensor& x, const BatchStatistics& statistics) {
    with_view({x}, [&](auto view) {
        using V = decltype(view);
        using T = typename V::Value;
        Tiling tiling = tile(lane, moments_kernel<V>, x, V::kWidth, kPixelsPerSum);
        const ChannelSums sums = place_sums(lane, tiling);
        const uint32_t typical = typical_pixel(x);
        launch_tiles(lane, moments_kernel<V>, tiling, view, typical, sums);
        launch_totals(lane, statistics_kernel<T>, sums, x.pixel<const T>(typical),
                      static_cast<float>(x.pixels()), statistics);
    });
}

void normalize(const Lane& lane, const Tensor& x, const Normalization& normalization, const Tensor& y) {
    with_view({x, y}, [&](auto view) {
        using V = decltype(view);
        launch_affine<V>(lane, normalize_kernel<V>, x, normalization, V(y));
    });
}

void normalize_and_add(const Lane& lane, const Tensor& x, const Normalization& normalization,
                       const Tensor& addend, const Tensor& y) {
    with_view({x, addend, y}, [&](auto view) {
        using V = decltype(view);
        launch_affine<V>(lane, normalize_and_add_kernel<V>, x, normalization, V(addend), V(y));
    });
}

void normalize_backward(const Lane& lane, const Tensor& x, const Normalization& normalization,
                        const Tensor& dy, const Tensor& dx, const NormalizationDeltas& deltas) {
    with_view({x, dy, dx}, [&](auto view) {
        using V = decltype(view);
        const SumPair* through_statistics = nullptr;
        if (normalization.mean != nullptr || deltas.bias != nullptr) {
            Tiling tiling = tile(lane, delta_sums_kernel<V>, x, V::kWidth, kPixelsPerSum);
            const ChannelSums sums = place_sums(lane, tiling);
            launch_tiles(lane, delta_sums_kernel<V>, tiling, view, normalization, V(dy), sums);
            launch_totals(lane, parameter_deltas_kernel, sums, normalization.variance,
                          static_cast<float>(x.pixels()), deltas);
            if (normalization.mean != nullptr) through_statistics = sums.results;
        }
        // A head only passes its delta on, and a copy takes whole words even of 255 channels.
        if (normalization.mean == nullptr && normalization.activation == Activation::linear)
            return convert(lane, dy, dx, 1, nullptr);
        launch_affine<V>(lane, input_delta_kernel<V>, x, normalization, V(dy), through_statistics, V(dx));
    });
}

}  // namespace stoker::cuda
