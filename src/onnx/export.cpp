#include "stoker/onnx/export.h"

#include <algorithm>
#include <map>

#include "onnx/heads.h"
#include "stoker/base/text.h"
#include "stoker/model/weights.h"

namespace stoker {
namespace onnx {
namespace {

constexpr const char* kInput = "images";
constexpr int kChannels = 1;  ///< The axis.

std::string activate(Graph& graph, Activation kind, const std::string& x) {
    const auto clip = [&](float low, float high) {
        return graph.node("Clip", {x, graph.scalar(low), graph.scalar(high)});
    };
    const auto leaky = [&](float slope) { return graph.node("LeakyRelu", {x}, {{"alpha", slope}}); };
    const auto gated = [&](const std::string& gate) { return graph.node("Mul", {x, gate}); };
    const auto add = [&](const std::string& a, const std::string& b) { return graph.node("Add", {a, b}); };
    const auto two_slopes = [&](float low, float high, float inside, float outside) {
        const std::string clipped = graph.times(clip(low, high), inside - outside);
        return add(clipped, graph.times(x, outside));
    };
    switch (kind) {
        case Activation::linear: break;
        case Activation::leaky: return leaky(kLeakySlope);
        case Activation::relu: return graph.node("Relu", {x});
        case Activation::logistic: return graph.node("Sigmoid", {x});
        case Activation::mish: return gated(graph.node("Tanh", {graph.node("Softplus", {x})}));
        case Activation::swish: return gated(graph.node("Sigmoid", {x}));
        case Activation::relu6: return clip(0, 6);
        case Activation::relie: return leaky(0.01F);
        case Activation::ramp: return graph.times(leaky(0.1F / 1.1F), 1.1F);
        case Activation::loggy: return graph.node("Tanh", {graph.times(x, 0.5F)});
        case Activation::tanh: return graph.node("Tanh", {x});
        case Activation::elu: return graph.node("Elu", {x}, {{"alpha", 1.F}});
        case Activation::selu: return graph.node("Selu", {x}, {{"alpha", kSeluAlpha}, {"gamma", kSeluScale}});
        case Activation::gelu: {
            const std::string square = graph.times(gated(x), kGeluCubic);
            return gated(graph.node("Sigmoid", {gated(add(square, graph.scalar(kGeluLinear)))}));
        }
        case Activation::hard_mish:
            return gated(graph.node("HardSigmoid", {x}, {{"alpha", 0.5F}, {"beta", 1.F}}));
        case Activation::hardtan: return clip(-1, 1);
        case Activation::lhtan: return two_slopes(0, 1, 1, 0.001F);
        case Activation::plse: {
            const std::string centred = two_slopes(-4, 4, 0.125F, 0.01F);
            return add(centred, graph.scalar(0.5F));
        }
    }
    return x;
}

/// Each emit() adds one layer to the graph, and returns its NCHW output.
class Exporter {
public:
    Exporter(const Model& model, const Parameters& parameters)
        : model_(model), parameters_(fold_batch_norm(model, parameters)), outputs_(model.layers.size()) {}

    std::string run() {
        const Shape in = model_.input_shape();
        graph_.input(kInput, {Graph::kBatch, in.channels, in.height, in.width},
                     in.channels == 3 ? "RGB, from 0 to 1" : "Grey, from 0 to 1");
        const std::vector<bool> used = layers_in_use(model_);
        for (size_t index = 0; index < used.size(); ++index) {
            if (!used[index]) continue;
            layer_ = &model_.layers[index];
            graph_.enter(fmt::format("{}_{}", layer_->type_name(), index));
            outputs_[index] = std::visit([&](const auto& kind) { return emit(kind); }, layer_->kind);
        }
        graph_.output("boxes", boxes_, {Graph::kBatch, slots_, 4},
                      "Centre x, centre y, width and height, as fractions of the input");
        graph_.output("scores", scores_, {Graph::kBatch, slots_, model_.classes},
                      "Objectness times class probability, before non-maximum suppression");
        constexpr const char* kNmsKinds[] = {"default", "greedynms", "diounms"};
        graph_.describe("letter_box", model_.net.augment.letter_box ? "1" : "0");
        graph_.describe("nms_kind", kNmsKinds[static_cast<int>(model_.nms_kind)]);
        graph_.describe("beta_nms", fmt::format("{}", model_.beta_nms));
        return graph_.finish();
    }

private:
    Shape input_shape(size_t which = 0) const { return model_.shape_of(layer_->inputs[which]); }

    std::string input(size_t which = 0) const {
        const int source = layer_->inputs[which];
        return source == kNetworkInput ? kInput : outputs_[source];
    }

    /// Some of the channels of an input.
    std::string channels(size_t which, int begin, int end) {
        const bool all = end - begin == input_shape(which).channels;
        return all ? input(which) : graph_.slice(input(which), kChannels, begin, end);
    }

    /// ONNX has [filter][channel][cell], and we have [filter][cell][channel].
    std::string add_kernel(const ConvolutionLayer& c) {
        const size_t cells = static_cast<size_t>(c.size) * c.size;
        const size_t depth = input_shape().channels / c.groups;
        std::vector<float> kernel;
        kernel.reserve(c.offsets.kernel_count);
        for (size_t filter = 0; filter < c.offsets.kernel_count; filter += cells * depth) {
            for (size_t channel = 0; channel < depth; ++channel) {
                for (size_t cell = 0; cell < cells; ++cell)
                    kernel.push_back(parameters_[c.offsets.kernel + filter + cell * depth + channel]);
            }
        }
        return graph_.floats(kernel, {c.filters, static_cast<int64_t>(depth), c.size, c.size});
    }

    std::string emit(const ConvolutionLayer& c) {
        auto& [kernel, bias] = weights_[c.offsets.kernel];
        if (kernel.empty()) {
            kernel = add_kernel(c);
            bias = graph_.floats(std::span(parameters_).subspan(c.offsets.bias, c.filters), {c.filters});
        }
        return activate(graph_, c.activation,
                        graph_.node("Conv", {input(), kernel, bias},
                                    {{"kernel_shape", Integers{c.size, c.size}},
                                     {"strides", Integers{c.stride_y, c.stride_x}},
                                     {"pads", Integers(4, c.padding)},
                                     {"dilations", Integers{c.dilation, c.dilation}},
                                     {"group", c.groups}}));
    }

    std::string emit(const MaxPoolLayer& pool) {
        const int before = pool.padding / 2, after = pool.padding - before;
        return graph_.node("MaxPool", {input()},
                           {{"kernel_shape", Integers{pool.size, pool.size}},
                            {"strides", Integers{pool.stride_y, pool.stride_x}},
                            {"pads", Integers{before, before, after, after}}});
    }

    std::string emit(const AveragePoolLayer& /*pool*/) { return graph_.node("GlobalAveragePool", {input()}); }

    std::string emit(const RouteLayer& route) {
        std::vector<std::string> parts;
        for (size_t i = 0; i < layer_->inputs.size(); ++i) {
            const int width = input_shape(i).channels / route.groups;
            parts.push_back(channels(i, route.group_id * width, (route.group_id + 1) * width));
        }
        return graph_.concatenate(parts, kChannels);
    }

    std::string emit(const ShortcutLayer& shortcut) {
        const int width = layer_->shape.channels;
        std::string total = input();
        for (size_t i = 1; i < layer_->inputs.size(); ++i) {
            const int shared = std::min(width, input_shape(i).channels);
            const std::string first = shared == width ? total : graph_.slice(total, kChannels, 0, shared);
            std::vector<std::string> parts = {graph_.node("Add", {first, channels(i, 0, shared)})};
            if (shared < width) parts.push_back(graph_.slice(total, kChannels, shared, width));
            total = graph_.concatenate(parts, kChannels);
        }
        return activate(graph_, shortcut.activation, total);
    }

    std::string emit(const UpsampleLayer& upsample) {
        const auto stride = static_cast<float>(upsample.stride);
        if (upsample.stride < 0) {
            const Integers block(2, -upsample.stride);
            return graph_.times(
                graph_.node("AveragePool", {input()}, {{"kernel_shape", block}, {"strides", block}}),
                upsample.scale * stride * stride);
        }
        const float scales[] = {1, 1, stride, stride};
        return graph_.times(graph_.node("Resize", {input(), "", graph_.floats(scales, {4})},
                                        {{"mode", "nearest"},
                                         {"coordinate_transformation_mode", "asymmetric"},
                                         {"nearest_mode", "floor"}}),
                            upsample.scale);
    }

    std::string emit(const DropoutLayer& /*dropout*/) { return input(); }

    std::string emit(const ReorgLayer& reorg) {
        const std::vector<Attribute> blocks = {{"blocksize", reorg.stride}};
        if (!reorg.yolov2_order) return graph_.node("SpaceToDepth", {input()}, blocks);
        const Shape in = input_shape(), out = layer_->shape;
        const int64_t stride = reorg.stride;
        const std::string thin = graph_.reshape(
            input(), {Graph::kBatch, in.channels / (stride * stride), in.height * stride, in.width * stride});
        return graph_.reshape(graph_.node("SpaceToDepth", {thin}, blocks),
                              {Graph::kBatch, out.channels, out.height, out.width});
    }

    std::string emit(const GateLayer& gate) {
        return activate(graph_, gate.activation, graph_.node("Mul", {input(1), input()}));
    }

    std::string emit(const YoloLayer& yolo) {
        const HeadGrid grid{layer_->shape.width, layer_->shape.height, model_.net.width, model_.net.height};
        const DecodedHead decoded = decode_head(graph_, yolo.head, grid, input());
        boxes_.push_back(decoded.boxes);
        scores_.push_back(decoded.scores);
        slots_ += int64_t{grid.rows} * grid.columns * yolo.head.mask_count;
        return {};  // no layer reads a head
    }

    const Model& model_;
    Parameters parameters_;
    Graph graph_;
    const Layer* layer_ = nullptr;
    std::vector<std::string> outputs_, boxes_, scores_;
    /// Kernel and bias, by the kernel's offset, so that shared ones are stored once.
    std::map<size_t, std::pair<std::string, std::string>> weights_;
    int64_t slots_ = 0;
};

/// No reader takes a protobuf message of 2 GiB.
void require_fit(const Model& model) {
    constexpr size_t kLimit = size_t{2000} << 20;
    size_t floats = model.trainable_count;
    for (size_t i = 0; i < model.heads.size(); ++i)
        floats += 4 * model.shape_of(model.heads[i]).count() / model.head(i).slot_size();
    if (floats * sizeof(float) > kLimit) {
        fail("{} would take {}, and an ONNX file holds at most {}", model.file,
             format_bytes(floats * sizeof(float)), format_bytes(kLimit));
    }
}

}  // namespace
}  // namespace onnx

std::string export_onnx(const Model& model, const Parameters& parameters) {
    onnx::require_fit(model);
    return onnx::Exporter(model, parameters).run();
}

}  // namespace stoker
