// MobileNets and EfficientNets, which timm builds from the same five kinds of block.

#include <fmt/core.h>

#include <optional>
#include <string>
#include <vector>

#include "import/timm/backbone.h"

namespace stoker::timm {
namespace {

constexpr Activation kLinear = Activation::linear;

/// What a family's tensors do not show.
struct Design {
    std::vector<int> strides;  ///< Of each stage's first block.
    Activation activation = Activation::relu;
    size_t relu_stages = 0;         ///< So many stages at the start have ReLU instead.
    bool hard_gate = false;         ///< The excitation has ReLU and a hard sigmoid.
    bool plain_blocks_add = false;  ///< A block of one convolution adds its input, as the others do.
};

Design design_of(Family family) {
    switch (family) {
        case Family::mobilenet_v2: return {{1, 2, 2, 2, 1, 2, 1}, Activation::relu6};
        case Family::mobilenet_v3_small: return {{2, 2, 2, 1, 2, 1}, Activation::hard_swish, 2, true};
        case Family::mobilenet_v3_large: return {{1, 2, 2, 2, 1, 2, 1}, Activation::hard_swish, 3, true};
        case Family::efficientnet: return {{1, 2, 2, 2, 1, 2, 1}, Activation::swish};
        case Family::efficientnet_v2: return {{1, 2, 2, 2, 1, 2}, Activation::swish, 0, false, true};
        default: return {{2, 2, 2, 2, 1}, Activation::relu};
    }
}

/// One block, whose kind follows from the names of its tensors.
struct Block {
    Backbone& net;
    const Design& design;
    std::string name;
    Activation activation = kLinear;
    int stride = 1;

    bool has(const char* module) const { return net.has(name + '.' + module); }
    bool exists() const { return has("conv") || has("conv_dw") || has("conv_exp") || has("pw_exp.conv"); }

    int step(int x, const char* module, const char* batch_norm, Activation applied,
             int step_stride = 1) const {
        return net.convolution(x, name + '.' + module, name + '.' + batch_norm, applied, step_stride);
    }

    /// The excitation, if there is one, and the last convolution.
    int project(int x, const char* module, const char* batch_norm) const {
        if (!has("se.conv_reduce")) return step(x, module, batch_norm, kLinear);
        const std::string reduce = name + ".se.conv_reduce", expand = name + ".se.conv_expand";
        if (!design.hard_gate)
            return step(net.excite(x, reduce, activation, expand, Activation::logistic), module, batch_norm,
                        kLinear);

        // The hard sigmoid is relu6(x + 3) / 6. The next batch norm does the division, by its statistics, so
        // that the kernels train as they did.
        const int scaled = net.excite(x, reduce, Activation::relu, expand, Activation::relu6);
        for (float& bias : net.builder.convolution_at(scaled - 1)->bias) bias += 3;
        const int output = step(scaled, module, batch_norm, kLinear);
        if (std::optional<ImportedBatchNorm>& norm = net.builder.convolution_at(output)->batch_norm) {
            for (float& mean : norm->mean) mean *= 6;
            for (float& variance : norm->variance) variance *= 36;
            norm->epsilon *= 36;
        }
        return output;
    }

    /// MobileNetV4's, with a depthwise convolution before the expansion, after it, both or neither.
    int universal(int x) const {
        const bool has_middle = has("dw_mid.conv");
        if (has("dw_start.conv") || (!has_middle && stride > 1))
            x = step(x, "dw_start.conv", "dw_start.bn", kLinear, has_middle ? 1 : stride);
        x = step(x, "pw_exp.conv", "pw_exp.bn", activation);
        if (has_middle) x = step(x, "dw_mid.conv", "dw_mid.bn", activation, stride);
        return project(x, "pw_proj.conv", "pw_proj.bn");
    }

    int residual(int x) const {
        if (has("conv")) return step(x, "conv", "bn1", activation, stride);
        if (has("pw_exp.conv")) return universal(x);
        if (has("conv_exp"))
            return project(step(x, "conv_exp", "bn1", activation, stride), "conv_pwl", "bn2");
        if (!has("conv_pwl")) return project(step(x, "conv_dw", "bn1", activation, stride), "conv_pw", "bn2");
        x = step(x, "conv_pw", "bn1", activation);
        return project(step(x, "conv_dw", "bn2", activation, stride), "conv_pwl", "bn3");
    }

    int add(int input) const {
        net.begin_block(name, input, stride);
        const int x = residual(input);
        const bool adds_input = stride == 1 && net.channels(x) == net.channels(input) &&
                                (design.plain_blocks_add || !has("conv"));
        return adds_input ? net.builder.shortcut(x, input) : x;
    }
};

}  // namespace

void add_mobile_net(Backbone& backbone, Family family) {
    const Design design = design_of(family);
    int x = backbone.stem("conv_stem", "bn1", design.activation);
    for (size_t stage = 0; stage < design.strides.size(); ++stage) {
        const Activation activation = stage < design.relu_stages ? Activation::relu : design.activation;
        for (int index = 0;; ++index) {
            const Block block{backbone, design, fmt::format("blocks.{}.{}", stage, index), activation,
                              index == 0 ? design.strides[stage] : 1};
            if (index > 0 && !block.exists()) break;
            x = block.add(x);
        }
    }
    backbone.end_stride(x);
    // Where it has no bn2, the head's convolution comes after the pooling, as part of the classifier.
    if (backbone.has("bn2")) {
        backbone.begin_block(
            "conv_head, which widens the features for a classifier. A detector can do without.", x, 1);
        backbone.convolution(x, "conv_head", "bn2", design.activation);
    }
    for (const char* module : {"conv_head", "norm_head", "classifier"}) backbone.ignore(module);
}

}  // namespace stoker::timm
