#include <algorithm>

#include "model/layer_readers.h"

namespace stoker {
namespace {

/// Kernels index one image's values with 32 bits.
constexpr int64_t kMaxValues = 1 << 30;
constexpr int64_t kMaxSide = 1 << 16;

/// Throws if a tensor of this size is past the limits.
Shape limited_shape(int64_t channels, int64_t height, int64_t width) {
    if (channels > kMaxChannels || std::max(height, width) > kMaxSide ||
        channels * height * width > kMaxValues) {
        fail("a tensor of {}x{}x{} is past the limits of {} a side, {} channels and 2^30 values", width,
             height, channels, kMaxSide, kMaxChannels);
    }
    return {static_cast<int>(channels), static_cast<int>(height), static_cast<int>(width)};
}

std::string describe(Shape shape) {
    return fmt::format("{}x{}x{}", shape.width, shape.height, shape.channels);
}

/// Each call operator throws an Error that says why the layer cannot take its inputs.
struct ShapeRule {
    const Model& model;
    const Layer& layer;

    Shape input(size_t i = 0) const { return model.shape_of(layer.inputs[i]); }

    static int slide(int size, int total_padding, int window, int stride) {
        if (size + total_padding < window) {
            fail("its window of {} is larger than its input of {}. Raise width and height in [net].", window,
                 size);
        }
        return (size + total_padding - window) / stride + 1;
    }

    void require_equal_sizes() const {
        for (size_t i = 1; i < layer.inputs.size(); ++i) {
            if (input(i).width == input().width && input(i).height == input().height) continue;
            fail(
                "layer {} is {}x{} but layer {} is {}x{}. Check the layer numbers, and that width and height "
                "are multiples of 32.",
                layer.inputs[0], input().width, input().height, layer.inputs[i], input(i).width,
                input(i).height);
        }
    }

    void require_same_arrays(const ConvolutionLayer& c) const {
        const auto arrays = [&](const Layer& of) {
            const ConvolutionLayer& k = *of.as<ConvolutionLayer>();
            return fmt::format("{0} filters of {1}x{1}x{2} {3} batch norm", k.filters, k.size,
                               model.shape_of(of.inputs[0]).channels / k.groups,
                               k.batch_normalize ? "with" : "without");
        };
        const Layer& owner = model.layers[c.share_index];
        if (owner.shape.count() == 0 || arrays(layer) == arrays(owner)) return;
        fail("share_index needs equal weights, but it has {} and layer {} has {}", arrays(layer),
             c.share_index, arrays(owner));
    }

    Shape operator()(const ConvolutionLayer& c) const {
        if (input().channels % c.groups != 0 || c.filters % c.groups != 0) {
            fail("groups={} must divide both filters={} and the {} input channels", c.groups, c.filters,
                 input().channels);
        }
        if (c.share_index >= 0) require_same_arrays(c);
        const int reach = (c.size - 1) * c.dilation + 1;
        return {c.filters, slide(input().height, 2 * c.padding, reach, c.stride_y),
                slide(input().width, 2 * c.padding, reach, c.stride_x)};
    }

    Shape operator()(const MaxPoolLayer& pool) const {
        return {input().channels, slide(input().height, pool.padding, pool.size, pool.stride_y),
                slide(input().width, pool.padding, pool.size, pool.stride_x)};
    }

    Shape operator()(const RouteLayer& route) const {
        require_equal_sizes();
        Shape shape{0, input().height, input().width};
        for (size_t i = 0; i < layer.inputs.size(); ++i) {
            if (input(i).channels % route.groups != 0) {
                fail("groups={} does not divide the {} channels of layer {}", route.groups, input(i).channels,
                     layer.inputs[i]);
            }
            shape.channels += input(i).channels / route.groups;
        }
        return shape;
    }

    Shape operator()(const ShortcutLayer& /*shortcut*/) const {
        require_equal_sizes();
        return input();
    }

    Shape operator()(const UpsampleLayer& upsample) const {
        const Shape in = input();
        const int stride = std::abs(upsample.stride);
        if (upsample.stride > 0) return {in.channels, in.height * stride, in.width * stride};
        if (in.height % stride != 0 || in.width % stride != 0) {
            fail("stride={} does not divide its input of {}x{}", upsample.stride, in.width, in.height);
        }
        return {in.channels, in.height / stride, in.width / stride};
    }

    Shape operator()(const AveragePoolLayer& /*pool*/) const { return {input().channels, 1, 1}; }

    Shape operator()(const ReorgLayer& reorg) const {
        const Shape in = input();
        const int block = reorg.stride * reorg.stride;
        if (in.height % reorg.stride != 0 || in.width % reorg.stride != 0)
            fail("stride={} does not divide its input of {}x{}", reorg.stride, in.width, in.height);
        if (reorg.yolov2_order && in.channels % block != 0) {
            fail("stride={} needs a multiple of {} channels, and it gets {}. [reorg3d] takes any number.",
                 reorg.stride, block, in.channels);
        }
        return limited_shape(int64_t{in.channels} * block, in.height / reorg.stride, in.width / reorg.stride);
    }

    Shape operator()(const GateLayer& gate) const {
        const Shape source = input(1);
        Shape wanted = source;
        if (gate.per == GateLayer::Per::channel) wanted.height = wanted.width = 1;
        if (gate.per == GateLayer::Per::pixel) wanted.channels = 1;
        if (input() != wanted) {
            fail("to scale layer {}, which is {}, the layer before this one must be {}, but it is {}",
                 layer.inputs[1], describe(source), describe(wanted), describe(input()));
        }
        return source;
    }

    Shape operator()(const DropoutLayer& /*dropout*/) const { return input(); }
    Shape operator()(const YoloLayer& /*yolo*/) const { return input(); }
};

Shape checked_shape(const Model& model, const Layer& layer) {
    for (const int input : layer.inputs) {
        if (input != kNetworkInput && model.layers[input].as<YoloLayer>() != nullptr) {
            fail("it reads layer {}, which is a head. Put a [route] to an earlier layer after each head.",
                 input);
        }
    }
    const auto limited = [](Shape shape) { return limited_shape(shape.channels, shape.height, shape.width); };
    // With its inputs inside the limits, and its keys inside their ranges, no rule can overflow.
    if (layer.inputs[0] == kNetworkInput) limited(model.input_shape());
    return limited(std::visit(ShapeRule{model, layer}, layer.kind));
}

}  // namespace

void infer_shapes(Model& model, Diagnostics& diagnostics) {
    for (size_t index = 0; index < model.layers.size(); ++index) {
        Layer& layer = model.layers[index];
        layer.shape = {};
        // An empty shape has had its error; what follows from it would only be noise.
        const auto is_empty = [&](int input) { return model.shape_of(input).count() == 0; };
        if (layer.inputs.empty() || std::ranges::any_of(layer.inputs, is_empty)) continue;
        try {
            layer.shape = checked_shape(model, layer);
        } catch (const Error& error) {
            diagnostics.error(layer.where, "layer {}, [{}], at an input size of {}x{}: {}", index,
                              layer.type_name(), model.net.width, model.net.height, error.what());
        }
    }
}

}  // namespace stoker
