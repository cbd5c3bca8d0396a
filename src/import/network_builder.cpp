#include "stoker/import/network_builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "stoker/model/weights.h"

namespace stoker {
namespace {

/// A source's own words may be part of the text, so nothing in it can end the comment.
std::string as_comment(std::string_view text) {
    std::string lines = "# ";
    for (const char c : text) {
        if (c == '\n') {
            lines += "\n# ";
        } else {
            lines += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
        }
    }
    return lines + '\n';
}

std::string as_lines(const CfgKeys& keys) {
    std::string lines;
    for (const auto& [key, value] : keys) lines += fmt::format("{}={}\n", key, value);
    return lines;
}

CfgKeys keys_of(const ImportedConvolution& c) {
    CfgKeys keys;
    if (c.batch_norm) keys.emplace_back("batch_normalize", "1");
    keys.emplace_back("filters", std::to_string(c.filters));
    if (c.groups != 1) keys.emplace_back("groups", std::to_string(c.groups));
    keys.emplace_back("size", std::to_string(c.size));
    keys.emplace_back("stride", std::to_string(c.stride));
    if (c.dilation != 1) keys.emplace_back("dilation", std::to_string(c.dilation));
    if (c.padding == c.size / 2) {
        keys.emplace_back("pad", "1");
    } else {
        keys.emplace_back("padding", std::to_string(c.padding));
    }
    keys.emplace_back("activation", name_of(c.activation));
    return keys;
}

int count_windows(int pixels, int padding, int reach, int stride) {
    if (stride < 1 || pixels + padding < reach)
        fail("a window of {} pixels with stride {} does not fit an input of {}", reach, stride, pixels);
    return (pixels + padding - reach) / stride + 1;
}

void store_weights(const ImportedConvolution& c, const Layer& layer, const std::string& place,
                   Parameters& parameters) {
    const auto store = [&](Role role, const std::vector<float>& values) {
        const ParameterArray& array = *layer.array(role);
        if (values.size() != array.count)
            fail("{} needs an array of {} values, and has {}", place, array.count, values.size());
        if (!std::ranges::all_of(values, is_finite)) fail("{} holds values that are not finite", place);
        set_from_file_order(array, values, parameters);
    };

    store(Role::kernel, c.kernel);
    if (!c.bias.empty()) store(Role::bias, c.bias);
    if (!c.batch_norm) return;

    const ImportedBatchNorm& norm = *c.batch_norm;
    store(Role::rolling_mean, norm.mean);
    store(Role::rolling_variance, norm.variance);
    store(Role::scale, norm.scale);
    if (std::ranges::min(norm.variance) < 0) fail("{} has a negative variance", place);
    // The scale makes up for another epsilon. Training would soon forget a change to the variance.
    float* scale = &parameters[layer.array(Role::scale)->offset];
    for (int f = 0; f < c.filters && norm.epsilon != kBatchNormEpsilon; ++f)
        scale[f] *= std::sqrt((norm.variance[f] + kBatchNormEpsilon) / (norm.variance[f] + norm.epsilon));
}

}  // namespace

void NetworkBuilder::describe(std::string_view text) {
    description_ += as_comment(text);
}

void NetworkBuilder::comment(std::string_view text) {
    comment_ += as_comment(text);
}

void NetworkBuilder::set_net(std::string key, std::string value) {
    net_.emplace_back(std::move(key), std::move(value));
}

void NetworkBuilder::set(int layer, std::string key, std::string value) {
    layers_[layer].keys.emplace_back(std::move(key), std::move(value));
}

ImportedConvolution* NetworkBuilder::convolution_at(int layer) {
    if (layer == kNetworkInput) return nullptr;
    std::optional<ImportedConvolution>& convolution = layers_[layer].convolution;
    return convolution ? &*convolution : nullptr;
}

int NetworkBuilder::add(std::string name, CfgKeys keys, Shape output) {
    layers_.push_back({std::exchange(comment_, {}), std::move(name), std::move(keys), output, std::nullopt});
    return last();
}

void NetworkBuilder::make_previous(int layer) {
    if (layer != last()) route({layer});
}

std::string NetworkBuilder::reference(int layer) const {
    if (layer == kNetworkInput) fail("in a cfg, only the first layer can read the image");
    return std::to_string(layer - last() - 1);
}

int NetworkBuilder::convolution(int input, ImportedConvolution convolution) {
    make_previous(input);
    const ImportedConvolution& c = convolution;
    const Shape in = shape_of(input);
    const int reach = (c.size - 1) * c.dilation + 1, padding = 2 * c.padding * c.dilation;
    add("convolutional", {},
        {c.filters, count_windows(in.height, padding, reach, c.stride),
         count_windows(in.width, padding, reach, c.stride)});
    layers_.back().convolution = std::move(convolution);
    return last();
}

int NetworkBuilder::route(const std::vector<int>& inputs, int groups, int group_id) {
    std::string references;
    Shape output = shape_of(inputs.at(0));
    output.channels = 0;
    for (const int input : inputs) {
        if (!references.empty()) references += ',';
        references += reference(input);
        output.channels += shape_of(input).channels / groups;
    }
    CfgKeys keys = {{"layers", references}};
    if (groups != 1) {
        keys.emplace_back("groups", std::to_string(groups));
        keys.emplace_back("group_id", std::to_string(group_id));
    }
    return add("route", std::move(keys), output);
}

int NetworkBuilder::shortcut(int input, int other, Activation activation) {
    if (shape_of(input) != shape_of(other))
        fail("layers {} and {} are added, but differ in shape", input, other);
    if (other == last()) std::swap(input, other);
    make_previous(input);
    return add("shortcut", {{"from", reference(other)}, {"activation", name_of(activation)}},
               shape_of(input));
}

int NetworkBuilder::max_pool(int input, int size, int stride, int padding) {
    const Shape in = shape_of(input);
    CfgKeys keys = {{"size", std::to_string(size)}, {"stride", std::to_string(stride)}};
    if (padding != size - 1) keys.emplace_back("padding", std::to_string(padding));
    return section("maxpool", input, std::move(keys),
                   {in.channels, count_windows(in.height, padding, size, stride),
                    count_windows(in.width, padding, size, stride)});
}

int NetworkBuilder::global_average_pool(int input) {
    return section("avgpool", input, {}, {shape_of(input).channels, 1, 1});
}

int NetworkBuilder::upsample(int input, int stride) {
    const Shape in = shape_of(input);
    return section("upsample", input, {{"stride", std::to_string(stride)}},
                   {in.channels, in.height * stride, in.width * stride});
}

int NetworkBuilder::scale_channels(int input, int gate) {
    make_previous(gate);
    return add("scale_channels", {{"from", reference(input)}}, shape_of(input));
}

int NetworkBuilder::section(std::string name, int input, CfgKeys keys, Shape output) {
    make_previous(input);
    return add(std::move(name), std::move(keys), output);
}

std::string NetworkBuilder::text(const Origin& origin) const {
    std::string cfg = as_comment("Source: " + origin.source);
    cfg +=
        as_comment("The weights keep their licence: " +
                   (origin.licence.empty() ? "the source states none, so ask its authors" : origin.licence));
    if (!description_.empty()) cfg += "#\n" + description_;
    cfg += fmt::format("\n[net]\nwidth={}\nheight={}\nchannels={}\n{}", input_.width, input_.height,
                       input_.channels, as_lines(net_));
    for (const Entry& layer : layers_) {
        cfg +=
            fmt::format("\n{}[{}]\n{}{}", layer.comment, layer.name,
                        layer.convolution ? as_lines(keys_of(*layer.convolution)) : "", as_lines(layer.keys));
    }
    return comment_.empty() ? cfg : cfg + '\n' + comment_;
}

ImportedNetwork NetworkBuilder::finish(const Origin& origin) const {
    ImportedNetwork network;
    network.origin = origin;
    network.cfg = text(origin);

    Diagnostics diagnostics;
    CfgOptions options;
    options.use = CfgUse::detection;
    network.model = parse_model(network.cfg, origin.source, diagnostics, options);
    for (const Finding& finding : diagnostics.findings()) {
        if (finding.is_error) fail("{}: its layers make no valid cfg: {}", origin.source, finding.message);
    }

    network.parameters.resize(network.model.parameter_count);
    for (int index = 0; index <= last(); ++index) {
        if (const std::optional<ImportedConvolution>& c = layers_[index].convolution) {
            store_weights(*c, network.model.layers[index], fmt::format("{}: layer {}", origin.source, index),
                          network.parameters);
        }
    }
    return network;
}

}  // namespace stoker
