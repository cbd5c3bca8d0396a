#include "stoker/import/batch_statistics.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "import/generated_picture.h"
#include "stoker/base/float_environment.h"
#include "stoker/base/random.h"
#include "stoker/data/eval_loader.h"
#include "stoker/engine/predictor.h"
#include "stoker/eval/pass.h"
#include "stoker/import/import.h"
#include "stoker/math/batch_norm.h"
#include "stoker/model/convolution_layer.h"
#include "stoker/model/weights.h"

namespace stoker {
namespace {

constexpr size_t kPictures = 32;

/// Of one convolution's channels, after the batch norm and before the activation.
struct Moments {
    int layer = 0;
    int split_layer = 0;  ///< Its number in the model of split_activations().
    std::vector<double> sums, squares;
    double count = 0;

    /// `values` is [pixels][channels].
    void add(const std::vector<float>& values) {
        // A large map needs only a sample. The step is odd, so that it does not keep to a few columns.
        constexpr size_t kEnoughPixels = 1024;
        const size_t channels = sums.size(), step = (values.size() / channels / kEnoughPixels) | 1;
        double *sum = sums.data(), *square = squares.data();
        for (size_t start = 0; start < values.size(); start += step * channels, ++count) {
            const float* pixel = &values[start];
            for (size_t c = 0; c < channels; ++c) {
                sum[c] += pixel[c];
                square[c] += static_cast<double>(pixel[c]) * pixel[c];
            }
        }
    }
};

/// Weights that several layers share have no one set of statistics.
bool can_be_measured(const Model& model, int index) {
    const Layer& layer = model.layers[index];
    const auto* convolution = layer.as<ConvolutionLayer>();
    return convolution != nullptr && convolution->batch_normalize && layer.share_index < 0 &&
           std::ranges::count(model.layers, index, &Layer::share_index) == 0;
}

Layer activation_layer(Activation activation) {
    Diagnostics diagnostics;
    const std::string cfg = fmt::format(
        "[net]\nwidth=32\nheight=32\nchannels=1\n[activation]\nactivation={}\n", name_of(activation));
    return parse_model(cfg, "activation", diagnostics, {CfgUse::detection}).layers.at(0);
}

/// The same function on the same parameters, in which the activation of each measured convolution is a layer
/// of its own. A predictor then shows the values before it.
Model split_activations(const Model& model, std::vector<Moments>& measured) {
    Model split = model;
    split.layers.clear();
    std::vector<int> first_part, last_part;
    for (int index = 0; index < std::ssize(model.layers); ++index) {
        first_part.push_back(static_cast<int>(split.layers.size()));
        Layer& layer = split.layers.emplace_back(model.layers[index]);
        for (int& input : layer.inputs) input = input == kNetworkInput ? input : last_part[input];
        if (layer.share_index >= 0) layer.share_index = first_part[layer.share_index];
        if (can_be_measured(model, index)) {
            const std::vector<double> zeros(layer.shape.channels);
            measured.push_back({index, first_part.back(), zeros, zeros});
            const auto linear = std::make_shared<ConvolutionLayer>(*layer.as<ConvolutionLayer>());
            Layer after = activation_layer(std::exchange(linear->activation, Activation::linear));
            layer.kind = linear;
            after.inputs = {first_part.back()};
            after.shape = layer.shape;
            split.layers.push_back(std::move(after));
        }
        last_part.push_back(static_cast<int>(split.layers.size()) - 1);
    }
    for (int& head : split.heads) head = last_part[head];
    return split;
}

double length_of(std::span<const float> filter) {
    double squares = 0;
    for (const double weight : filter) squares += weight * weight;
    return std::sqrt(squares);
}

/// Writes one layer's arrays anew from `folded`, in which each channel is kernel * x + bias.
void refit(const Layer& layer, const Moments& moments, const Parameters& folded, Parameters& parameters) {
    const ParameterArray& kernel = *layer.array(Role::kernel);
    const size_t fan_in = kernel.count / kernel.filters;
    for (size_t f = 0; f < kernel.filters; ++f) {
        const auto old_filter = std::span(folded).subspan(kernel.offset + f * fan_in, fan_in);
        const auto filter = std::span(parameters).subspan(kernel.offset + f * fan_in, fan_in);
        const double length = length_of(old_filter), bias = folded[layer.array(Role::bias)->offset + f];

        double mean = moments.sums[f] / moments.count;
        const double variance = std::max(moments.squares[f] / moments.count - mean * mean, 0.0);
        // Weight decay leaves dead channels, whose sums drown in the rounding of the bias.
        const bool is_dead = length <= 1e-4 * std::abs(bias) + 1e-12 || !std::isfinite(variance);
        if (is_dead) mean = bias;
        const auto rolling_variance = static_cast<float>(is_dead ? 1 : variance / (length * length));

        // A filter of zeros gets a direction, and a scale of 0, so that it can learn again.
        const bool is_empty = length < 1e-20;
        Random random(f, Purpose::weights, {kernel.offset});
        for (size_t i = 0; i < fan_in; ++i) {
            filter[i] = static_cast<float>(is_empty ? (random.coin() ? 1 : -1) / std::sqrt(fan_in)
                                                    : old_filter[i] / length);
        }
        const auto set = [&](Role role, double value) {
            parameters[layer.array(role)->offset + f] = static_cast<float>(value);
        };
        set(Role::bias, mean);
        set(Role::scale, is_empty ? 0 : length / inverse_deviation(rolling_variance));
        set(Role::rolling_mean, is_dead ? 0 : (mean - bias) / length);
        set(Role::rolling_variance, rolling_variance);
    }
}

}  // namespace

void measure_batch_norm(const Model& model, Parameters& parameters, std::span<const Path> images,
                        const DeviceOptions& device, StopToken stop) {
    std::vector<Moments> measured;
    const Model split = split_activations(model, measured);
    if (measured.empty()) return;

    const KeptFloatEnvironment kept;
    const std::unique_ptr<Backend> backend = open_device(device);
    Predictor predictor(*backend, split, {.keep_layers = true});
    predictor.set_parameters(parameters);
    std::vector<float> input(model.input_shape().count());
    std::string last_fault;
    const size_t count = images.empty() ? kPictures : std::min(images.size(), kPictures);
    for (size_t i = 0; i < count; ++i) {
        if (stop.requested()) throw ImportStopped("the measuring of the batch norm was stopped");
        try {
            if (images.empty()) {
                input = generate_picture(model.input_shape(), i);
            } else {
                load_network_input(images[i * images.size() / count], input_format(model), input.data());
            }
        } catch (const Error& error) {
            last_fault = error.what();
            continue;
        }
        predictor.predict(input);
        for (Moments& moments : measured) moments.add(predictor.layer_output(moments.split_layer));
    }
    if (measured[0].count == 0)
        fail("none of the images for the batch norm's statistics can be read: {}", last_fault);

    const Parameters folded = fold_batch_norm(model, parameters);
    for (const Moments& moments : measured) refit(model.layers[moments.layer], moments, folded, parameters);
}

}  // namespace stoker
