#include "backend/cpu/normalizer.h"

#include "backend/cpu/piece_moments.h"
#include "stoker/base/buffer.h"

namespace stoker {

void Normalizer::statistics(const Tensor& x, const BatchStatistics& statistics) {
    constexpr size_t kPiecePixels = 512;
    const size_t step = even_block(x.pixels(), kPiecePixels, team_.size(), 8);
    const size_t pieces = divide_up(x.pixels(), step);
    const PieceMoments moments(partial_sums_.room_for(PieceMoments::floats_needed(pieces, x.channels)),
                               pieces, x.channels);
    team_.deal(pieces, [&](size_t /*part*/, size_t index) {
        const size_t piece = pieces - 1 - index;  // the end of the tensor is still in the cache
        moments.measure(team_.kernels(), piece,
                        pixel_range(x, piece * step, std::min((piece + 1) * step, x.pixels())));
    });
    moments.finish(statistics);
}

void Normalizer::forward(const Tensor& x, const Normalization& normalization, const Tensor& y) {
    const ChannelMap& map = mapper_.prepare(normalization, x.channels);
    team_.deal_ranges(x.pixels(), x.channels, [&](size_t begin, size_t end) {
        team_.kernels().normalize.apply(pixel_range(x, begin, end), map, pixel_range(y, begin, end));
    });
}

void Normalizer::sum_deltas(const Tensor& x, const ChannelMap& map, const Tensor& dy) {
    const size_t channels = x.channels, repeats = x.dense() && dy.dense() ? map.repeats : 1;
    const size_t run = 256 * repeats;  // pixels summed in FP32 before the sums move to doubles
    const size_t width = round_up(channels * repeats, 16);
    const size_t pieces = std::clamp<size_t>(4 * x.pixels() / run, 1, 8 * static_cast<size_t>(team_.size()));
    float* all_partial = partial_sums_.room_for(2 * width * team_.size());
    piece_sums_.assign(2 * width * pieces, 0);

    team_.deal(pieces, [&](size_t part, size_t index) {
        const size_t piece = pieces - 1 - index;  // the end of dy is still in the cache
        float* partial = all_partial + 2 * width * part;
        double* sums = &piece_sums_[2 * width * piece];
        const size_t end = x.pixels() * (piece + 1) / pieces;
        for (size_t begin = x.pixels() * piece / pieces; begin < end; begin += run) {
            const size_t stop = std::min(begin + run, end);
            std::fill_n(partial, 2 * width, 0.F);
            team_.kernels().normalize.sum_deltas(pixel_range(x, begin, stop), map,
                                                 pixel_range(dy, begin, stop), partial, partial + width);
            for (size_t i = 0; i < 2 * width; ++i) sums[i] += partial[i];
        }
    });

    totals_.assign(2 * channels, 0);
    for (size_t row = 0; row < 2 * pieces; ++row) {
        double* totals = &totals_[row % 2 * channels];
        for (size_t first = 0; first < channels * repeats; first += channels) {
            for (size_t c = 0; c < channels; ++c) totals[c] += piece_sums_[row * width + first + c];
        }
    }
}

void Normalizer::backward(const Tensor& x, const Normalization& normalization, const Tensor& dy,
                          const Tensor& dx, const NormalizationDeltas& deltas) {
    const ChannelMap& map = mapper_.prepare(normalization, x.channels);
    const bool batch_norm = normalization.mean != nullptr;
    if (batch_norm || deltas.bias != nullptr) sum_deltas(x, map, dy);
    const auto inverse = [&](size_t c) -> double { return inverse_deviation(normalization.variance[c]); };
    const auto scale_delta = [&](size_t c) { return totals_[x.channels + c] * inverse(c); };
    for (int c = 0; c < x.channels; ++c) {
        if (deltas.bias != nullptr) deltas.bias[c] += static_cast<float>(totals_[c]);
        if (deltas.scale != nullptr) deltas.scale[c] += static_cast<float>(scale_delta(c));
    }

    const auto count = static_cast<double>(x.pixels());
    const float* linear = linear_.tabulate(x.channels, map.repeats, [&](size_t c) {
        return batch_norm ? -map.gain[c] * inverse(c) * scale_delta(c) / count : 0;
    });
    const float* constant = constant_.tabulate(x.channels, map.repeats, [&](size_t c) {
        return batch_norm ? -map.gain[c] * totals_[c] / count : 0;
    });
    team_.deal_ranges(x.pixels(), x.channels, [&](size_t begin, size_t end) {
        team_.kernels().normalize.input_deltas(pixel_range(x, begin, end), map, pixel_range(dy, begin, end),
                                               linear, constant, pixel_range(dx, begin, end));
    });
}

}  // namespace stoker
