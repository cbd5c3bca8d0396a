#include "backend/cuda/kernels/pack.cuh"
#include "backend/cuda/kernels/tiling.cuh"

#include <cfloat>

// The weights are never stored. A block owns 64 pixels and 64 channels of a result, and goes through the
// other pixels in tiles of 64: it forms that tile of the weights, and multiplies it into its sums. So each
// result has one writer. blockIdx is (the head, counted through all images; the tile of pixels; the tile of
// channels).

namespace stoker::cuda {
namespace {

/// A block has kSide x kSide threads, and each has kShare x kShare values of a tile, which lie kSide apart.
constexpr int kSide = 16, kShare = 4, kTile = kSide * kShare;

__device__ __forceinline__ int tile_row(int i) {
    return static_cast<int>(threadIdx.y) + i * kSide;
}
__device__ __forceinline__ int tile_column(int j) {
    return static_cast<int>(threadIdx.x) + j * kSide;
}

/// A thread's part of a tile.
struct TileShare {
    float values[kShare][kShare] = {};

    template <typename Visitor>
    __device__ __forceinline__ void each(const Visitor& visit) {
#pragma unroll
        for (int i = 0; i < kShare; ++i) {
#pragma unroll
            for (int j = 0; j < kShare; ++j) visit(i, j, values[i][j]);
        }
    }
};

/// Some channels of each head: its queries, keys or values, or the deltas of one of them.
template <typename T>
struct HeadChannels {
    T* data;
    int32_t stride, head_step, channels, heads, pixels;

    HeadChannels(const Tensor& t, int head_count, int first, int count)
        : data(t.pixel<T>(0) + first),
          stride(t.stride),
          head_step(t.channels / head_count),
          channels(count),
          heads(head_count),
          pixels(t.height * t.width) {}

    /// Of the block's own head.
    __device__ __forceinline__ T& at(int pixel, int channel) const {
        const size_t image = blockIdx.x / heads, head = blockIdx.x % heads;
        return data[(image * pixels + pixel) * stride + head * head_step + channel];
    }
    __device__ __forceinline__ bool has(int pixel, int channel) const {
        return pixel < pixels && channel < channels;
    }
    __device__ __forceinline__ float load(int pixel, int channel) const {
        return has(pixel, channel) ? static_cast<float>(at(pixel, channel)) : 0;
    }
    /// The block's own tile.
    __device__ __forceinline__ void store(TileShare& tile) const {
        tile.each([&](int i, int j, float value) {
            const int pixel = blockIdx.y * kTile + tile_row(i), channel = blockIdx.z * kTile + tile_column(j);
            if (has(pixel, channel)) at(pixel, channel) = static_cast<T>(value);
        });
    }
};

template <typename T>
struct HeadInputs {
    HeadChannels<T> queries, keys, values;

    HeadInputs(const Tensor& x, const Attention& a)
        : queries(x, a.heads, 0, a.key_dim),
          keys(x, a.heads, a.key_dim, a.key_dim),
          values(x, a.heads, 2 * a.key_dim, x.channels / a.heads - 2 * a.key_dim) {}

    __device__ __forceinline__ float scale() const { return 1 / sqrtf(static_cast<float>(keys.channels)); }
    /// Where a query of the block's head is among the log sums.
    __device__ __forceinline__ size_t row(int pixel) const {
        return size_t{blockIdx.x} * keys.pixels + pixel;
    }
};

/// The products of the block's own pixels of `own` with the tile of `other` that starts at pixel `first`.
template <typename T>
__device__ __forceinline__ TileShare pixel_products(const HeadChannels<T>& own, const HeadChannels<T>& other,
                                                    int first) {
    __shared__ float left[kSide][kTile + 1], right[kSide][kTile + 1];
    TileShare products;
    for (int start = 0; start < own.channels; start += kSide) {
#pragma unroll
        for (int i = 0; i < kShare; ++i) {
            left[threadIdx.x][tile_row(i)] = own.load(blockIdx.y * kTile + tile_row(i), start + threadIdx.x);
            right[threadIdx.x][tile_row(i)] = other.load(first + tile_row(i), start + threadIdx.x);
        }
        __syncthreads();
#pragma unroll 4
        for (int c = 0; c < kSide; ++c)
            products.each(
                [&](int i, int j, float& sum) { sum += left[c][tile_row(i)] * right[c][tile_column(j)]; });
        __syncthreads();
    }
    return products;
}

/// sums += weights * the block's channels of the tile of `other` that starts at pixel `first`.
template <typename T>
__device__ __forceinline__ void add_weighted(TileShare& weights, const HeadChannels<T>& other, int first,
                                             TileShare& sums) {
    __shared__ float left[kTile][kTile + 1], right[kSide][kTile];
    weights.each([&](int i, int j, float weight) { left[tile_row(i)][tile_column(j)] = weight; });
    for (int start = 0; start < kTile && first + start < other.pixels; start += kSide) {
#pragma unroll
        for (int j = 0; j < kShare; ++j)
            right[threadIdx.y][tile_column(j)] =
                other.load(first + start + threadIdx.y, blockIdx.z * kTile + tile_column(j));
        __syncthreads();
#pragma unroll 4
        for (int p = 0; p < kSide; ++p)
            sums.each([&](int i, int j, float& sum) {
                sum += left[tile_row(i)][start + p] * right[p][tile_column(j)];
            });
        __syncthreads();
    }
}

/// A sum of exponentials, kept as sum * e^largest.
struct ExponentialSum {
    float largest, sum;

    __device__ __forceinline__ void add(const ExponentialSum& other) {
        const float fading = expf(-fabsf(other.largest - largest));
        sum = other.largest > largest ? sum * fading + other.sum : sum + other.sum * fading;
        largest = larger(largest, other.largest);
    }
};

/// For the queries of this thread's rows.
template <typename T>
__device__ __forceinline__ void find_log_sums(const HeadInputs<T>& x, float (&log_sums)[kShare]) {
    __shared__ ExponentialSum staged[kTile][kSide];
    ExponentialSum own[kShare];
#pragma unroll
    for (ExponentialSum& sum : own) sum = {-FLT_MAX, 0};
    const float scale = x.scale();
    for (int first = 0; first < x.keys.pixels; first += kTile) {
        pixel_products(x.queries, x.keys, first).each([&](int i, int j, float product) {
            if (first + tile_column(j) < x.keys.pixels) own[i].add({product * scale, 1});
        });
    }
#pragma unroll
    for (int i = 0; i < kShare; ++i) staged[tile_row(i)][threadIdx.x] = own[i];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kShare; ++i) {
        ExponentialSum all{-FLT_MAX, 0};
        for (const ExponentialSum& part : staged[tile_row(i)]) all.add(part);
        log_sums[i] = all.largest + logf(all.sum);
    }
}

template <typename T>
__global__ void __launch_bounds__(kBlockThreads, 2)
    attend_kernel(HeadInputs<T> x, float* kept_log_sums, HeadChannels<T> y) {
    float log_sums[kShare];
    find_log_sums(x, log_sums);
#pragma unroll
    for (int i = 0; i < kShare; ++i) {
        const int query = blockIdx.y * kTile + tile_row(i);
        if (kept_log_sums != nullptr && blockIdx.z == 0 && threadIdx.x == 0 && query < y.pixels)
            kept_log_sums[x.row(query)] = log_sums[i];
    }
    const float scale = x.scale();
    TileShare sums;
    for (int first = 0; first < y.pixels; first += kTile) {
        TileShare weights = pixel_products(x.queries, x.keys, first);
        weights.each([&](int i, int j, float& weight) {
            weight = first + tile_column(j) < y.pixels ? expf(weight * scale - log_sums[i]) : 0;
        });
        add_weighted(weights, x.values, first, sums);
    }
    y.store(sums);
}

/// The weighted mean of each query's weight deltas, which is the product of its result and that result's
/// delta.
template <typename T>
__global__ void mean_deltas_kernel(HeadChannels<T> y, HeadChannels<T> dy, float* means) {
    const int pixel = blockIdx.y * kTile + threadIdx.x;
    if (pixel >= y.pixels) return;
    float sum = 0;
    for (int c = 0; c < y.channels; ++c) sum += y.load(pixel, c) * dy.load(pixel, c);
    means[size_t{blockIdx.x} * y.pixels + pixel] = sum;
}

enum class Wanted { query_deltas, key_deltas, value_deltas };

/// A block's own pixels are queries for their deltas, and else keys.
template <typename T, Wanted wanted>
__global__ void __launch_bounds__(kBlockThreads, 1)
    attend_backward_kernel(HeadInputs<T> x, HeadChannels<T> dy, const float* log_sums, const float* means,
                           HeadChannels<T> dx) {
    constexpr bool kOwnsQueries = wanted == Wanted::query_deltas;
    const float scale = x.scale();
    TileShare sums;
    for (int first = 0; first < dx.pixels; first += kTile) {
        TileShare weights = kOwnsQueries ? pixel_products(x.queries, x.keys, first)
                                         : pixel_products(x.keys, x.queries, first);
        TileShare deltas;
        if constexpr (wanted != Wanted::value_deltas)
            deltas = kOwnsQueries ? pixel_products(dy, x.values, first) : pixel_products(x.values, dy, first);
        weights.each([&](int i, int j, float& weight) {
            const int own = blockIdx.y * kTile + tile_row(i), other = first + tile_column(j);
            const bool inside = own < dx.pixels && other < dx.pixels;
            const size_t row = x.row(kOwnsQueries ? own : other);
            weight = inside ? expf(weight * scale - log_sums[row]) : 0;
            if (wanted != Wanted::value_deltas && inside)
                weight *= scale * (deltas.values[i][j] - means[row]);
        });
        if constexpr (wanted == Wanted::query_deltas) add_weighted(weights, x.keys, first, sums);
        if constexpr (wanted == Wanted::key_deltas) add_weighted(weights, x.queries, first, sums);
        if constexpr (wanted == Wanted::value_deltas) add_weighted(weights, dy, first, sums);
    }
    dx.store(sums);
}

dim3 attention_grid(const Tensor& x, const Attention& attention, int channels) {
    const int tiles = divide_up(x.height * x.width, kTile);
    require(tiles <= 65535, "at most 4 million pixels in an [attention]");
    return {static_cast<unsigned>(x.images * attention.heads), static_cast<unsigned>(tiles),
            static_cast<unsigned>(divide_up(channels, kTile))};
}

}  // namespace

void attend(const Lane& lane, const Tensor& x, const Attention& attention, const Tensor& y) {
    with_type(x.type, [&](auto value) {
        using T = decltype(value);
        const HeadChannels<T> result(y, attention.heads, 0, y.channels / attention.heads);
        launch(attend_kernel<T>, attention_grid(x, attention, result.channels), dim3(kSide, kSide),
               lane.stream, HeadInputs<T>(x, attention), attention.log_sums, result);
    });
}

void attend_backward(const Lane& lane, const Tensor& x, const Attention& attention, const Tensor& y,
                     const Tensor& dy, const Tensor& dx) {
    with_type(x.type, [&](auto value) {
        using T = decltype(value);
        const int value_dim = y.channels / attention.heads;
        const HeadChannels<T> result(y, attention.heads, 0, value_dim),
            given(dy, attention.heads, 0, value_dim);
        const HeadInputs<T> inputs(x, attention), deltas(dx, attention);
        launch(mean_deltas_kernel<T>, attention_grid(x, attention, 1), dim3(kTile), lane.stream, result,
               given, attention.workspace);
        const auto launch_for = [&](auto* kernel, const HeadChannels<T>& part) {
            launch(kernel, attention_grid(x, attention, part.channels), dim3(kSide, kSide), lane.stream,
                   inputs, given, attention.log_sums, attention.workspace, part);
        };
        launch_for(&attend_backward_kernel<T, Wanted::query_deltas>, deltas.queries);
        launch_for(&attend_backward_kernel<T, Wanted::key_deltas>, deltas.keys);
        launch_for(&attend_backward_kernel<T, Wanted::value_deltas>, deltas.values);
    });
}

}  // namespace stoker::cuda
