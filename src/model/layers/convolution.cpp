#include <cmath>

#include "model/layer_tools.h"
#include "stoker/model/convolution_layer.h"

namespace stoker {
namespace {

/// The layer that owns the arrays which this one shares; -1 if it has its own.
int read_share_index(SectionReader& section, const Model& model) {
    if (section.find("share_index") == nullptr) return -1;
    const int written = section.integer("share_index", -1);
    if (section.is_refused({"share_index"})) return -1;
    const int layer = resolve_reference(section, "share_index", written, model);
    if (layer < 0) return -1;
    const Layer& shared = model.layers[layer];
    if (shared.kind == nullptr) return -1;  // an unknown section, which has had its error
    if (shared.as<ConvolutionLayer>() != nullptr) return shared.share_index < 0 ? layer : shared.share_index;
    section.diagnostics().error(section.where("share_index"),
                                "share_index: layer {} is a [{}], which has no weights to share", layer,
                                shared.name);
    return -1;
}

}  // namespace

KindPointer read_convolution(SectionReader& section, Model& model, Layer& layer) {
    ConvolutionLayer c;
    c.filters = section.integer("filters", 1, kChannelCounts);
    c.size = section.integer("size", 1, {1, 255});
    const int stride = section.integer("stride", 1, kStrides);
    c.stride_x = section.integer("stride_x", stride, kStrides);
    c.stride_y = section.integer("stride_y", stride, kStrides);
    c.groups = section.integer("groups", 1, kChannelCounts);
    const int dilation = section.integer("dilation", 1, kStrides);
    c.dilation = c.size == 1 ? 1 : dilation;
    int padding = section.integer("padding", 0, {0, 1024});
    if (section.flag("pad")) padding = c.size / 2;
    c.padding = padding * c.dilation;
    if (c.dilation > 1 && 2 * padding != c.size - 1 && !section.is_refused({"pad", "padding"})) {
        section.reject("dilation", "dilation needs an odd size and pad=1");
    }
    c.batch_normalize = section.flag("batch_normalize");
    c.activation = read_activation(section, Activation::logistic);
    section.refuse({"antialiasing", "flipped", "xnor", "binary", "bin_output", "cbn", "sway", "rotate",
                    "stretch", "stretch_sway", "assisted_excitation", "coordconv", "grad_centr", "reverse"});
    layer.share_index = read_share_index(section, model);
    section.ignore({"stream", "wait_stream", "angle", "dot"});
    return share(c);
}

std::string ConvolutionLayer::describe_arrays(const LayerContext& at) const {
    return fmt::format("{0} filters of {1}x{1}x{2} {3} batch norm", filters, size,
                       at.input_shape().channels / groups, batch_normalize ? "with" : "without");
}

Shape ConvolutionLayer::shape(const LayerContext& at) const {
    const Shape in = at.input_shape();
    if (in.channels % groups != 0 || filters % groups != 0)
        fail("groups={} must divide both filters={} and the {} input channels", groups, filters, in.channels);
    if (const int owner = at.layer().share_index; owner >= 0 && at.model.shape_of(owner).count() > 0) {
        const std::string theirs =
            at.model.layers[owner].as<ConvolutionLayer>()->describe_arrays({at.model, owner});
        if (describe_arrays(at) != theirs)
            fail("share_index needs equal weights, but it has {} and layer {} has {}", describe_arrays(at),
                 owner, theirs);
    }
    const int reach = (size - 1) * dilation + 1;
    return {filters, count_windows(in.height, 2 * padding, reach, stride_y),
            count_windows(in.width, 2 * padding, reach, stride_x)};
}

std::vector<ParameterArray> ConvolutionLayer::parameters(const LayerContext& at) const {
    const size_t outputs = filters, cells = static_cast<size_t>(size) * size;
    const size_t count = outputs * cells * (at.input_shape().channels / groups);
    std::vector<ParameterArray> arrays = batch_norm_arrays(filters);
    arrays.resize(batch_normalize ? arrays.size() : 1);
    const float spread = std::sqrt(2.F * filters / static_cast<float>(count));
    arrays.insert(arrays.begin(), {Role::kernel, count, 0, spread, outputs, cells});
    return arrays;
}

ConvolutionShape ConvolutionLayer::shape_for(const Value& x) const {
    const Tensor& in = x.layout;
    return {in.type, in.images, in.height, in.width, in.channels, filters,
            size,    stride_y,  stride_x,  padding,  dilation,    groups};
}

Value ConvolutionLayer::forward(Emitter& e) const {
    const Value sums = e.new_output();
    e.add(op::Convolve{shape_for(e.input()), ConvolutionPass::forward, e.input(), e.working_kernel(), sums});
    return e.normalize(sums, activation);
}

void ConvolutionLayer::backward(Emitter& e) const {
    const ConvolutionShape s = shape_for(e.input());
    const Value delta = e.normalize_backward(true);
    e.begin(Work::kernel_delta);
    if (const Value kernel_delta = e.parameter_delta(Role::kernel))
        e.add(op::Convolve{s, ConvolutionPass::backward_kernel, e.input(), kernel_delta, delta});
    e.begin(Work::input_delta);
    if (e.wants_delta())
        e.add(op::Convolve{s, ConvolutionPass::backward_input, e.input_delta(), e.working_kernel(), delta});
}

std::string ConvolutionLayer::to_onnx(OnnxWriter& w) const {
    using onnx::Integers;
    const std::vector<std::string> operands =
        w.convolution_operands({filters, w.input_shape().channels / groups, size, size});
    return w.activate(activation, w.graph.node("Conv", operands,
                                               {{"kernel_shape", Integers{size, size}},
                                                {"strides", Integers{stride_y, stride_x}},
                                                {"pads", Integers(4, padding)},
                                                {"dilations", Integers{dilation, dilation}},
                                                {"group", groups}}));
}

std::string ConvolutionLayer::window() const {
    return fmt::format("{0}x{0}/{1}", size, stride_x);
}

double ConvolutionLayer::flops(const LayerContext& at) const {
    const Layer& layer = at.layer();
    return 2.0 * static_cast<double>(layer.array(Role::kernel)->count) * layer.shape.height *
           layer.shape.width;
}

}  // namespace stoker
