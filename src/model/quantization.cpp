// What a calibration means for a model: which layers take integers, and with which scales and weights.

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "stoker/base/disjoint_sets.h"
#include "stoker/math/rounded_kernel.h"
#include "stoker/model/calibration.h"
#include "stoker/model/channel_ties.h"
#include "stoker/model/convolution_layer.h"
#include "stoker/model/program.h"

namespace stoker {
namespace {

/// A layer, as its steps show it.
struct Form {
    enum class Kind { convolution, sum, move, other };

    Kind kind = Kind::move;
    bool suits_integers = true;
    std::vector<Value> inputs;
    Value output;
    std::vector<std::pair<Value, Value>> links;  ///< What is moved or added, and where to.
};

/// Without the integer instructions' long runs of pixels and channels, there is nothing to gain.
bool gains_from_integers(const ConvolutionShape& s) {
    constexpr size_t kMostTaps = 32768;  // 32 bits hold so many products, with the bias
    const bool is_depthwise = s.groups == s.channels && s.groups == s.filters;
    return (s.groups == 1 || is_depthwise) && s.dilation == 1 && s.output_height() * s.output_width() > 1 &&
           s.kernel_count() / s.filters <= kMostTaps;
}

void read_steps(std::span<Step> steps, Form& form) {
    if (steps.empty()) return;
    if (const auto* convolve = steps[0].as<op::Convolve>()) {
        form.kind = Form::Kind::convolution;
        form.suits_integers = gains_from_integers(convolve->shape);
        return;
    }
    const auto* sum = steps[0].as<op::Sum>();
    const auto* ending = steps.back().as<op::Normalize>();
    if (sum != nullptr && sum->terms.size() == 2 && sum->y.channels() == form.output.channels() &&
        (steps.size() == 1 || (ending != nullptr && is_homogeneous(ending->norm.activation)))) {
        form.kind = Form::Kind::sum;
        for (const Value& term : sum->terms) form.links.emplace_back(term, form.output);
        return;
    }
    for (Step& step : steps) {
        const auto* resample = step.as<op::Resample>();
        const bool repeats = resample != nullptr && resample->factor == 1 &&
                             resample->y.layout.pixels() >= resample->x.layout.pixels();
        if (!repeats && step.as<op::Convert>() == nullptr && step.as<op::MaxPool>() == nullptr) {
            form.kind = Form::Kind::other;
            form.links.clear();
            return;
        }
        const Operands operands = step.operands();
        form.links.emplace_back(*operands.reads[0], *operands.writes[0]);
    }
}

struct Forms {
    Program program;
    std::vector<Form> layers;

    explicit Forms(const Model& model) : program(emit_program(model, {})) {
        auto step = program.steps.begin();
        for (int index = 0; index < std::ssize(model.layers); ++index) {
            Form& form = layers.emplace_back();
            form.output = program.outputs[index];
            for (const int input : model.layers[index].inputs)
                form.inputs.push_back(input == kNetworkInput ? program.input : program.outputs[input]);
            const auto first = step;
            while (step != program.steps.end() && step->part.layer == index) ++step;
            if (model.layers[index].as<Head>() != nullptr)
                form.kind = Form::Kind::other;
            else
                read_steps({first, step}, form);
        }
    }
};

Quantization covering(float low, float high) {
    constexpr float kLeastRange = 1e-4F;  // for a layer that the images left silent
    const float scale = std::max(high - low, kLeastRange) / 255;
    return {scale, static_cast<int32_t>(std::lrint(-low / scale))};
}

}  // namespace

ChannelTies tie_channels(const Model& model) {
    const Forms forms(model);
    // Item 0 stands for all that is fixed. The channels of each block that holds an output follow.
    std::vector<size_t> starts(forms.program.blocks.size());
    size_t items = 1;
    const auto place = [&](const Value& value) {
        if (starts[value.block] == 0) starts[value.block] = std::exchange(items, items + value.layout.stride);
    };
    place(forms.program.input);
    std::ranges::for_each(forms.program.outputs, place);
    const auto item = [&](const Value& value, int channel) {
        return starts[value.block] + value.offset + channel;
    };

    DisjointSets sets(items);
    const auto fix = [&](const Value& value) {
        for (int c = 0; c < value.channels(); ++c) sets.join(item(value, c), 0);
    };
    const auto fix_all = [&](const Form& form) {
        fix(form.output);
        std::ranges::for_each(form.inputs, fix);
    };
    fix(forms.program.input);
    for (size_t index = 0; index < forms.layers.size(); ++index) {
        const Form& form = forms.layers[index];
        const Layer& layer = model.layers[index];
        for (const auto& [from, to] : form.links) {
            for (int c = 0; c < from.channels(); ++c) sets.join(item(from, c), item(to, c));
        }
        if (form.kind == Form::Kind::other || layer.share_index >= 0) fix_all(form);
        if (layer.share_index >= 0) fix_all(forms.layers[layer.share_index]);
        const auto* convolution = layer.as<ConvolutionLayer>();
        if (convolution != nullptr && !is_homogeneous(convolution->activation)) fix(form.output);
    }

    ChannelTies ties{.layers = {}, .count = static_cast<int>(items)};
    for (const Value& output : forms.program.outputs) {
        std::vector<int>& own = ties.layers.emplace_back(output.channels());
        for (int c = 0; c < output.channels(); ++c) {
            const size_t root = sets.first_of(item(output, c));
            own[c] = root == sets.first_of(0) ? ChannelTies::kFixed : static_cast<int>(root);
        }
    }
    return ties;
}

Parameters apply_calibration(const Model& model, const Calibration& calibration, Parameters folded) {
    const ChannelTies ties = tie_channels(model);
    std::vector<float> gains(ties.count, 1);
    for (size_t index = 0; index < model.layers.size(); ++index) {
        const std::vector<float>& own = calibration.layers[index].gains;
        for (size_t c = 0; c < own.size(); ++c) {
            if (const int tie = ties.layers[index][c]; tie != ChannelTies::kFixed) gains[tie] = own[c];
        }
    }
    const auto gain = [&](int layer, size_t channel) {
        const int tie = layer == kNetworkInput ? ChannelTies::kFixed : ties.layers[layer][channel];
        return tie == ChannelTies::kFixed ? 1 : gains[tie];
    };

    for (int index = 0; index < std::ssize(model.layers); ++index) {
        const Layer& layer = model.layers[index];
        const auto* convolution = layer.as<ConvolutionLayer>();
        if (convolution == nullptr || !layer.owns_parameters()) continue;
        const LayerCalibration& own = calibration.layers[index];
        const ParameterArray& kernel = *layer.array(Role::kernel);
        std::vector<float> undone(model.shape_of(layer.inputs[0]).channels);
        for (size_t c = 0; c < undone.size(); ++c) undone[c] = 1 / gain(layer.inputs[0], c);
        const size_t depth = undone.size() / convolution->groups;
        float* weights = &folded[kernel.offset];
        for (size_t f = 0; f < kernel.filters; ++f) {
            const float factor = gain(index, f);
            const float* of_group = &undone[f / (kernel.filters / convolution->groups) * depth];
            for (size_t cell = 0; cell < kernel.cells; ++cell, weights += depth) {
                for (size_t c = 0; c < depth; ++c) weights[c] *= factor * of_group[c];
            }
            float& bias = folded[layer.array(Role::bias)->offset + f];
            bias = bias * factor + (own.stays_float || own.bias_shifts.empty() ? 0 : own.bias_shifts[f]);
        }
    }
    return folded;
}

std::vector<LayerQuantization> plan_quantization(const Model& model, const Calibration& calibration) {
    const Forms forms(model);
    DisjointSets sets(forms.program.blocks.size());
    for (const Form& form : forms.layers) {
        if (form.kind != Form::Kind::move) continue;
        for (const auto& [from, to] : form.links) sets.join(from.block, to.block);
    }

    // The blocks that are joined are in bytes only if all their writers and readers take bytes.
    struct Group {
        float low = 0, high = 0;
        bool in_bytes = true;
    };
    std::vector<Group> groups(forms.program.blocks.size());
    const auto group = [&](const Value& value) -> Group& { return groups[sets.first_of(value.block)]; };
    group(forms.program.input) = {0, 1, false};
    std::vector<LayerQuantization> plan(model.layers.size());
    for (size_t index = 0; index < plan.size(); ++index) {
        const Form& form = forms.layers[index];
        const LayerCalibration& own = calibration.layers[index];
        if (form.kind == Form::Kind::move) continue;
        Group& output = group(form.output);
        output.low = std::min(output.low, own.low);
        output.high = std::max(output.high, own.high);
        plan[index].is_integer = form.kind != Form::Kind::other && form.suits_integers && !own.stays_float;
        if (plan[index].is_integer) continue;
        output.in_bytes = false;
        for (const Value& input : form.inputs) group(input).in_bytes = false;
    }
    for (size_t index = 0; index < plan.size(); ++index) {
        const Form& form = forms.layers[index];
        const Group& output = group(form.output);
        plan[index].gives_bytes = output.in_bytes;
        plan[index].output = covering(output.low, output.high);
        if (form.kind == Form::Kind::move) plan[index].is_integer = output.in_bytes;
        if (form.kind == Form::Kind::sum && !output.in_bytes) {
            plan[index].is_integer =
                std::ranges::any_of(form.inputs, [&](const Value& input) { return group(input).in_bytes; });
        }
    }
    return plan;
}

}  // namespace stoker
