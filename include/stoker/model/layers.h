#pragma once

#include <cstddef>
#include <variant>
#include <vector>

#include "stoker/base/diagnostics.h"
#include "stoker/math/activation.h"
#include "stoker/math/yolo.h"

namespace stoker {

/// Of one image.
struct Shape {
    int channels = 0, height = 0, width = 0;

    size_t count() const { return static_cast<size_t>(channels) * height * width; }
    bool operator==(const Shape&) const = default;
};

/// Where a convolution's arrays lie in the flat parameter buffer, in floats.
struct ParameterOffsets {
    size_t kernel = 0;  ///< [filters][size][size][input channels / groups]
    size_t kernel_count = 0;
    size_t bias = 0;
    size_t scale = 0, rolling_mean = 0, rolling_variance = 0;  ///< With batch norm only.

    bool operator==(const ParameterOffsets&) const = default;
};

struct ConvolutionLayer {
    int filters = 1, size = 1, stride_x = 1, stride_y = 1, groups = 1, dilation = 1;
    int padding = 0;  ///< Zeros on each side, dilation included.
    bool batch_normalize = false;
    Activation activation = Activation::logistic;
    bool dont_load = false, dont_load_scales = false;
    ParameterOffsets offsets;
    int share_index = -1;  ///< The layer that owns the arrays at `offsets`, if it is not this one.

    bool operator==(const ConvolutionLayer&) const = default;
};

struct MaxPoolLayer {
    int size = 1, stride_x = 1, stride_y = 1;
    int padding = 0;  ///< Of both sides together; the first window starts at -(padding / 2).

    bool operator==(const MaxPoolLayer&) const = default;
};

struct RouteLayer {
    int groups = 1, group_id = 0;

    bool operator==(const RouteLayer&) const = default;
};

struct ShortcutLayer {
    Activation activation = Activation::linear;

    bool operator==(const ShortcutLayer&) const = default;
};

struct UpsampleLayer {
    int stride = 2;  ///< A negative one sums blocks instead.
    float scale = 1;

    bool operator==(const UpsampleLayer&) const = default;
};

struct DropoutLayer {
    float probability = 0.2F;

    bool operator==(const DropoutLayer&) const = default;
};

/// The mean of each channel over the whole image.
struct AveragePoolLayer {
    bool operator==(const AveragePoolLayer&) const = default;
};

/// [reorg3d] and [reorg]: blocks of pixels become channels.
struct ReorgLayer {
    int stride = 1;
    bool yolov2_order = false;

    bool operator==(const ReorgLayer&) const = default;
};

/// [sam] and [scale_channels]: the second input times the first, which is its gate.
struct GateLayer {
    /// What the gate has one factor for.
    enum class Per { value, channel, pixel };
    Per per = Per::value;
    Activation activation = Activation::linear;

    bool operator==(const GateLayer&) const = default;
};

/// A head of any kind.
struct YoloLayer {
    YoloHead head;
    std::vector<float> class_weights;  ///< From counters_per_class; empty without it.
};

/// The keys that any layer takes.
struct LayerTraining {
    float learning_rate = 1;
    int stop_backward = 0;
    bool only_forward = false;
    int dont_update = 0, burnin_update = 0;
    bool train_only_bn = false;
    float clip = 0;
};

/// Stands for the image among a layer's inputs.
constexpr int kNetworkInput = -1;

struct Layer {
    std::variant<ConvolutionLayer, MaxPoolLayer, RouteLayer, ShortcutLayer, UpsampleLayer, DropoutLayer,
                 AveragePoolLayer, ReorgLayer, GateLayer, YoloLayer>
        kind;
    std::vector<int> inputs;  ///< Layer numbers.
    Shape shape;              ///< Of the output, at the cfg's own size.
    LayerTraining training;
    Location where;

    template <typename Kind>
    const Kind* as() const {
        return std::get_if<Kind>(&kind);
    }

    /// The convolution, if the layer has arrays of its own in the parameters and in a .weights file.
    const ConvolutionLayer* stored() const {
        const auto* c = as<ConvolutionLayer>();
        return c != nullptr && c->share_index < 0 ? c : nullptr;
    }

    /// The section's name, such as "convolutional".
    const char* type_name() const;
};

}  // namespace stoker
