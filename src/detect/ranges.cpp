// Post-training quantization in three steps: channels are equalized, each output's range is cut to where the
// squared error is least, and the mean error of the rounded weights is taken out of the biases.

#include "detect/ranges.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "stoker/base/error.h"
#include "stoker/engine/predictor.h"
#include "stoker/math/rounded_kernel.h"
#include "stoker/model/channel_ties.h"
#include "stoker/model/convolution_layer.h"
#include "stoker/model/weights.h"

namespace stoker {
namespace {

/// How far values reach on each side of 0. Neither is negative.
struct Reach {
    float below = 0, above = 0;

    void include(Reach other) { *this = {std::max(below, other.below), std::max(above, other.above)}; }
    /// The range that holds it, if that share of a range lies below 0.
    float span(float share) const { return std::max(below / share, above / (1 - share)); }
};

struct Channel {
    Reach farthest;
    Reach usual;  ///< The root mean square of each image's farthest, which one odd image does not decide.
    float mean = 0, gain = 1;
};

using Channels = std::vector<Channel>;

void add_image(const std::vector<float>& values, float weight, Channels& channels) {
    const size_t count = channels.size();
    std::vector<float> lows(count), highs(count), sums(count);
    for (size_t first = 0; first < values.size(); first += count) {
        for (size_t c = 0; c < count; ++c) {
            const float value = values[first + c];
            lows[c] = value < lows[c] ? value : lows[c];
            highs[c] = value > highs[c] ? value : highs[c];
            sums[c] += value;
        }
    }
    const size_t pixels = values.size() / count;
    for (size_t c = 0; c < count; ++c) {
        Channel& channel = channels[c];
        channel.farthest.include({-lows[c], highs[c]});
        channel.usual = {std::hypot(channel.usual.below, lows[c] * std::sqrt(weight)),
                         std::hypot(channel.usual.above, highs[c] * std::sqrt(weight))};
        channel.mean += weight * sums[c] / static_cast<float>(pixels);
    }
}

/// A depthwise reader undoes a gain for nothing, in its filter's scale. Any other reader pays with coarser
/// weights for that channel, and so goes only half the way.
std::vector<float> equalizing_powers(const Model& model, const ChannelTies& ties) {
    std::vector<float> powers(ties.count, 1);
    for (const Layer& layer : model.layers) {
        const auto* convolution = layer.as<ConvolutionLayer>();
        if (convolution == nullptr || layer.inputs[0] == kNetworkInput ||
            convolution->groups == model.shape_of(layer.inputs[0]).channels)
            continue;
        for (const int tie : ties.layers[layer.inputs[0]]) {
            if (tie != ChannelTies::kFixed) powers[tie] = 0.5F;
        }
    }
    return powers;
}

/// The share of a range below 0 with which the channels, each scaled by itself, are resolved best.
float best_share(const std::vector<Reach>& reaches) {
    constexpr float kTiny = 1e-6F;
    float best = 0, least = INFINITY;
    for (int zero_point = 1; zero_point < 255; zero_point += 2) {
        const float share = static_cast<float>(zero_point) / 255;
        float cost = 0;
        for (const Reach& reach : reaches) cost += std::log(reach.span(share) + kTiny);
        if (cost < least) best = share;
        least = std::min(least, cost);
    }
    return best;
}

void equalize(const Model& model, std::vector<Channels>& layers) {
    // A channel that the images hardly woke may be much louder on others.
    constexpr float kMostGain = 32;
    const ChannelTies ties = tie_channels(model);
    const std::vector<float> powers = equalizing_powers(model, ties);
    const auto reach_of = [](const Channel& c) {
        return Reach{(c.usual.below + c.farthest.below) / 2, (c.usual.above + c.farthest.above) / 2};
    };
    std::vector<Reach> of_tie(ties.count);
    for (size_t index = 0; index < layers.size(); ++index) {
        for (size_t c = 0; c < layers[index].size(); ++c) {
            if (const int tie = ties.layers[index][c]; tie != ChannelTies::kFixed)
                of_tie[tie].include(reach_of(layers[index][c]));
        }
    }
    std::vector<float> gains(ties.count);  // 0 until the first layer with that tie decides
    for (size_t index = 0; index < layers.size(); ++index) {
        const std::vector<int>& own = ties.layers[index];
        std::vector<Reach> reaches(own.size());
        for (size_t c = 0; c < own.size(); ++c)
            reaches[c] = own[c] == ChannelTies::kFixed ? reach_of(layers[index][c]) : of_tie[own[c]];
        const float share = best_share(reaches);
        float widest = 0;
        for (const Reach& reach : reaches) widest = std::max(widest, reach.span(share));
        for (size_t c = 0; c < own.size(); ++c) {
            if (own[c] == ChannelTies::kFixed) continue;
            const float span = reaches[c].span(share);
            if (gains[own[c]] == 0)
                gains[own[c]] = span > 0 ? std::pow(std::min(widest / span, kMostGain), powers[own[c]]) : 1;
            layers[index][c].gain = gains[own[c]];
        }
    }
}

/// Of the magnitudes on each side of 0, with the gains.
class Histogram {
public:
    explicit Histogram(const Channels& channels) : counts_(2 * kBins + 1) {
        for (const Channel& c : channels)
            reach_.include({c.farthest.below * c.gain, c.farthest.above * c.gain});
        width_ = std::max({reach_.below, reach_.above, 1e-20F}) / kBins;
        for (const Channel& c : channels) factors_.push_back(c.gain / width_);
    }

    void add(const std::vector<float>& values) {
        for (size_t first = 0; first < values.size(); first += factors_.size()) {
            for (size_t c = 0; c < factors_.size(); ++c) {
                const int bin = static_cast<int>(values[first + c] * factors_[c] + (kBins + 0.5F));
                ++counts_[bin < 0 ? 0 : bin > 2 * kBins ? 2 * kBins : bin];
            }
        }
    }

    /// The range with the least squared error, from rounding within it and from cutting off the rest.
    Reach best_range() const {
        constexpr double kCutWeight = 2;  // a detector's rare, large values are often its objects
        // Zeros are exact.
        const auto rounded = static_cast<double>(
            std::accumulate(counts_.begin(), counts_.end(), uint64_t{0}) - counts_[kBins]);
        const std::vector<double> below = cut_errors(-1), above = cut_errors(1);
        Reach best = reach_;
        double least = INFINITY;
        for (int low = 0; low <= kBins; low += kStride) {
            for (int high = 0; high <= kBins; high += kStride) {
                const double step = (low + high) / 255.0;
                const double error = rounded * step * step / 12 + kCutWeight * (below[low] + above[high]);
                if (error >= least) continue;
                least = error;
                best = {std::min(reach_.below, low * width_), std::min(reach_.above, high * width_)};
            }
        }
        return best;
    }

private:
    static constexpr int kBins = 1024, kStride = 8;

    /// For each bin of one side, the squared error of cutting there.
    std::vector<double> cut_errors(int side) const {
        std::vector<double> errors(kBins + 1);
        double count = 0, distances = 0;
        for (int bin = kBins; bin > 0; --bin) {
            count += static_cast<double>(counts_[kBins + side * bin]);
            errors[bin - 1] = errors[bin] + 2 * distances + count;
            distances += count;
        }
        return errors;
    }

    Reach reach_;
    float width_ = 0;
    std::vector<float> factors_;
    std::vector<uint64_t> counts_;
};

/// `parameters` have the gains.
std::vector<float> bias_shifts(const Layer& layer, const Parameters& parameters, const Channels& input) {
    const ParameterArray& kernel = *layer.array(Role::kernel);
    const size_t taps = kernel.count / kernel.filters, depth = taps / kernel.cells;
    const float* weights = &parameters[kernel.offset];
    std::vector<float> shifts(kernel.filters);
    const ConvolutionLayer& convolution = *layer.as<ConvolutionLayer>();
    const RoundedKernel rounded =
        round_kernel(weights, shifts.data(), kernel.filters, taps, 1,
                     keeps_headroom(convolution.size, convolution.stride_x, static_cast<int>(depth)));
    for (size_t f = 0; f < kernel.filters; ++f) {
        const Channel* group = &input[f / (kernel.filters / (input.size() / depth)) * depth];
        for (size_t i = f * taps; i < (f + 1) * taps; ++i) {
            const Channel& channel = group[i % depth];
            shifts[f] += (weights[i] - rounded.weights[i] * rounded.scales[f]) * channel.mean * channel.gain;
        }
    }
    return shifts;
}

}  // namespace

Calibration measure_ranges(Backend& backend, const Model& model, const Parameters& parameters,
                           CalibrationImages& images, const std::function<void()>& on_progress) {
    Predictor predictor(backend, model, {.keep_layers = true});
    predictor.set_parameters(parameters);
    const int count = static_cast<int>(model.layers.size());
    const float weight = 1.F / static_cast<float>(images.size());
    std::vector<Channels> layers;
    layers.reserve(count);
    for (const Layer& layer : model.layers) layers.emplace_back(layer.shape.channels);
    Channels picture(model.net.channels);
    for (size_t image = 0; image < images.size(); ++image, on_progress()) {
        const std::span<const float> input = images.input(image);
        add_image({input.begin(), input.end()}, weight, picture);
        predictor.predict(input);
        for (int index = 0; index < count; ++index)
            add_image(predictor.layer_output(index), weight, layers[index]);
    }
    for (int index = 0; index < count; ++index) {
        if (std::ranges::all_of(layers[index], [](const Channel& c) { return std::isfinite(c.mean); }))
            continue;
        fail("layer {} of {} gives values that are not finite, so these weights cannot be calibrated", index,
             model.file);
    }
    equalize(model, layers);

    std::vector<Histogram> histograms(layers.begin(), layers.end());
    for (size_t image = 0; image < images.size(); ++image, on_progress()) {
        predictor.predict(images.input(image));
        for (int index = 0; index < count; ++index) histograms[index].add(predictor.layer_output(index));
    }
    Calibration calibration;
    for (int index = 0; index < count; ++index) {
        const Reach range = histograms[index].best_range();
        LayerCalibration& own = calibration.layers.emplace_back(LayerCalibration{-range.below, range.above});
        if (model.layers[index].as<ConvolutionLayer>() == nullptr) continue;
        for (const Channel& channel : layers[index]) own.gains.push_back(channel.gain);
    }

    const Parameters equalized = apply_calibration(model, calibration, fold_batch_norm(model, parameters));
    for (int index = 0; index < count; ++index) {
        const Layer& layer = model.layers[index];
        if (layer.as<ConvolutionLayer>() == nullptr) continue;
        calibration.layers[index].bias_shifts = bias_shifts(
            layer, equalized, layer.inputs[0] == kNetworkInput ? picture : layers[layer.inputs[0]]);
    }
    return calibration;
}

}  // namespace stoker
