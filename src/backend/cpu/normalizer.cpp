#include "backend/cpu/normalizer.h"

#include <memory>

#include "stoker/base/buffer.h"
#include "stoker/math/batch_norm.h"

namespace stoker {
namespace {

/// How many pixels to treat as one, so that rows of few or odd channels fill whole vectors.
int fold_factor(const Tensor& t, bool all_dense) {
    int fold = 1;
    while (all_dense && fold < 64 && (t.channels * fold < 128 || t.channels * fold % 16 != 0) &&
           t.pixels() % (2 * size_t(fold)) == 0) {
        fold *= 2;
    }
    return fold;
}

Tensor folded(const Tensor& t, int fold) {
    return {t.data,         t.type, 1, 1, static_cast<int32_t>(t.pixels() / fold), t.channels * fold,
            t.stride * fold};
}

/// Room for `count` floats that starts on a cache line.
float* aligned_room(std::vector<float>& storage, size_t count) {
    storage.resize(std::max(storage.size(), count + 16));
    void* start = storage.data();
    size_t space = storage.size() * sizeof(float);
    return static_cast<float*>(std::align(64, count * sizeof(float), start, space));
}

/// value(channel) for each channel, repeated `fold` times.
template <typename Function>
const float* tabulate(std::vector<float>& storage, size_t channels, int fold, Function value) {
    float* table = aligned_room(storage, channels * fold);
    for (size_t c = 0; c < channels; ++c) table[c] = static_cast<float>(value(c));
    for (int copy = 1; copy < fold; ++copy) std::copy_n(table, channels, table + copy * channels);
    return table;
}

}  // namespace

template <typename Adder>
void Normalizer::sum_by_channel(const Tensor& x, int channels, Adder add) {
    constexpr size_t kFloatRun = 256;  // pixels summed in FP32 before the sum moves to a double
    const size_t width = round_up(x.channels, 16);
    const size_t pieces = std::clamp<size_t>(x.pixels() / 64, 1, 8 * static_cast<size_t>(team_.size()));
    float* all_partial = aligned_room(partial_sums_, 2 * width * team_.size());
    piece_sums_.assign(2 * width * pieces, 0);

    team_.deal(pieces, [&](size_t part, size_t piece) {
        float* partial = all_partial + 2 * width * part;
        double* sums = &piece_sums_[2 * width * piece];
        const size_t end = x.pixels() * (piece + 1) / pieces;
        for (size_t begin = x.pixels() * piece / pieces; begin < end; begin += kFloatRun) {
            std::fill_n(partial, 2 * width, 0.F);
            add(begin, std::min(begin + kFloatRun, end), partial, partial + width);
            for (size_t i = 0; i < 2 * width; ++i) sums[i] += partial[i];
        }
    });

    totals_.assign(2 * static_cast<size_t>(channels), 0);
    for (size_t row = 0; row < 2 * pieces; ++row) {
        double* totals = &totals_[row % 2 * channels];
        for (int first = 0; first < x.channels; first += channels) {
            for (int c = 0; c < channels; ++c) totals[c] += piece_sums_[row * width + first + c];
        }
    }
}

void Normalizer::statistics(const Tensor& x, const BatchStatistics& statistics) {
    const int fold = fold_factor(x, x.dense());
    const Tensor rows = folded(x, fold);
    // Measuring from the first pixel keeps a large mean from cancelling the variance.
    float* first_pixel = aligned_room(gain_, x.channels);
    team_.kernels().element.convert(pixel_range(x, 0, 1), 1,
                                    dense_tensor(first_pixel, DataType::f32, 1, 1, 1, x.channels));
    const float* shift = tabulate(mean_, x.channels, fold, [&](size_t c) { return first_pixel[c]; });
    sum_by_channel(rows, x.channels, [&](size_t begin, size_t end, float* sums, float* squares) {
        team_.kernels().normalize.sum_moments(pixel_range(rows, begin, end), shift, sums, squares);
    });

    const auto count = static_cast<double>(x.pixels());
    for (int c = 0; c < x.channels; ++c) {
        const double mean = totals_[c] / count;
        statistics.mean[c] = static_cast<float>(shift[c] + mean);
        statistics.variance[c] =
            static_cast<float>(larger(totals_[x.channels + c] / count - mean * mean, 0.0));
        update_rolling(statistics.mean[c], statistics.variance[c], static_cast<float>(count),
                       statistics.rate(), statistics.rolling_mean[c], statistics.rolling_variance[c]);
    }
}

ChannelMap Normalizer::prepare_map(const Normalization& n, int channels, int fold) {
    const bool batch_norm = n.mean != nullptr;
    const float* mean = tabulate(mean_, channels, fold, [&](size_t c) { return batch_norm ? n.mean[c] : 0; });
    const float* gain = tabulate(gain_, channels, fold, [&](size_t c) {
        return batch_norm ? n.scale[c] * inverse_deviation(n.variance[c]) : 1;
    });
    const float* offset = tabulate(offset_, channels, fold, [&](size_t c) {
        return (n.bias != nullptr ? n.bias[c] : 0) - gain[c] * mean[c];
    });
    return {gain, offset, mean, n.activation};
}

void Normalizer::forward(const Tensor& x, const Normalization& normalization, const Tensor& y) {
    const int fold = fold_factor(x, x.dense() && y.dense());
    const ChannelMap map = prepare_map(normalization, x.channels, fold);
    const Tensor in = folded(x, fold);
    const Tensor out = folded(y, fold);
    team_.deal_ranges(in.pixels(), in.channels, [&](size_t begin, size_t end) {
        team_.kernels().normalize.apply(pixel_range(in, begin, end), map, pixel_range(out, begin, end));
    });
}

void Normalizer::backward(const Tensor& x, const Normalization& normalization, const Tensor& dy,
                          const Tensor& dx, const NormalizationDeltas& deltas) {
    const int fold = fold_factor(x, x.dense() && dy.dense() && dx.dense());
    const ChannelMap map = prepare_map(normalization, x.channels, fold);
    const Tensor in = folded(x, fold);
    const Tensor above = folded(dy, fold);
    const Tensor out = folded(dx, fold);
    const NormalizeKernels& kernels = team_.kernels().normalize;

    const bool batch_norm = normalization.mean != nullptr;
    if (batch_norm || deltas.bias != nullptr) {
        sum_by_channel(in, x.channels, [&](size_t begin, size_t end, float* sums, float* products) {
            kernels.sum_deltas(pixel_range(in, begin, end), map, pixel_range(above, begin, end), sums,
                               products);
        });
    }
    const auto inverse = [&](size_t c) -> double { return inverse_deviation(normalization.variance[c]); };
    const auto scale_delta = [&](size_t c) { return totals_[x.channels + c] * inverse(c); };
    for (int c = 0; c < x.channels; ++c) {
        if (deltas.bias != nullptr) deltas.bias[c] += static_cast<float>(totals_[c]);
        if (deltas.scale != nullptr) deltas.scale[c] += static_cast<float>(scale_delta(c));
    }

    const auto count = static_cast<double>(x.pixels());
    const float* linear = tabulate(linear_, x.channels, fold, [&](size_t c) {
        return batch_norm ? -map.gain[c] * inverse(c) * scale_delta(c) / count : 0;
    });
    const float* constant = tabulate(constant_, x.channels, fold, [&](size_t c) {
        return batch_norm ? -map.gain[c] * totals_[c] / count : 0;
    });
    team_.deal_ranges(in.pixels(), in.channels, [&](size_t begin, size_t end) {
        // Backwards, since the end of the tensor is still in the cache.
        const size_t first = in.pixels() - end;
        const size_t last = in.pixels() - begin;
        kernels.input_deltas(pixel_range(in, first, last), map, pixel_range(above, first, last), linear,
                             constant, pixel_range(out, first, last));
    });
}

}  // namespace stoker
