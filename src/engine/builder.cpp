#include "engine/builder.h"

namespace stoker {

void Builder::copy(const Value& x, const Value& y) const {
    program().emit(
        [](const Bindings& b, Tensor from, Tensor to) { b.backend->convert(from, to, 1, nullptr); }, x, y);
}

void Builder::sum(std::span<const Value> terms, const Value& y) const {
    if (terms.empty()) program().emit([](const Bindings& b, Tensor to) { b.backend->zero(to); }, y);
    if (terms.size() == 1) copy(terms[0], y);
    for (size_t i = 1; i < terms.size(); ++i) {
        program().emit(
            [](const Bindings& b, Tensor left, Tensor right, Tensor to) { b.backend->add(left, right, to); },
            i == 1 ? terms[0] : y, terms[i], y);
    }
}

ConvolutionShape Builder::convolution_shape(int layer) const {
    const ConvolutionLayer& c = *model.layers[layer].as<ConvolutionLayer>();
    const Shape in = model.shape_of(model.layers[layer].inputs[0]);
    return {options.type, options.images, in.height,  in.width,  in.channels, c.filters,
            c.size,       c.stride_y,     c.stride_x, c.padding, c.dilation,  c.groups};
}

void Builder::convolve(int layer, ConvolutionPass pass, const Value& input, const Value& output) const {
    ConvolutionPlan* plan = &backend.convolution(convolution_shape(layer), pass);
    program().emit(
        [plan, pass, offset = model.layers[layer].as<ConvolutionLayer>()->offsets.kernel,
         fixed = options.fixed_parameters](const Bindings& b, Tensor x, Tensor y, Tensor workspace) {
            void* kernel = b.working_weights + offset * size_of(x.type);
            if (pass == ConvolutionPass::backward_kernel) kernel = b.deltas + (offset - fixed);
            plan->run({x.data, kernel, y.data, workspace.data});
        },
        input, output, program().new_bytes(plan->workspace_bytes()));
}

void Builder::normalize(int layer, const Value& y) const {
    program().emit(
        [c = *model.layers[layer].as<ConvolutionLayer>(), training = options.training](
            const Bindings& b, Tensor x, Tensor moments, Tensor to) {
            const Normalization folded{.bias = b.weights + c.offsets.bias, .activation = c.activation};
            b.backend->normalize(x, training ? training_normalization(c, b, moments) : folded, to);
        },
        network.layers[layer].before_activation, network.layers[layer].moments, y);
}

void Builder::resample(const Value& x, float factor, const Value& y) const {
    const auto operation = y.layout.pixels() > x.layout.pixels() ? &Backend::upsample : &Backend::sum_blocks;
    program().emit(
        [=](const Bindings& b, Tensor from, Tensor to) { (b.backend->*operation)(from, factor, to); }, x, y);
}

void Builder::reorganize(const ReorgLayer& reorg, const Value& x, const Value& y) const {
    const ReorgOrder order = reorg.yolov2_order ? ReorgOrder::yolov2 : ReorgOrder::blocks;
    program().emit([=](const Bindings& b, Tensor from, Tensor to) { b.backend->reorganize(from, order, to); },
                   x, y);
}

void Builder::multiply(const Value& x, const Value& gate, const Value& y) const {
    program().emit([](const Bindings& b, Tensor from, Tensor factors,
                      Tensor to) { b.backend->multiply(from, factors, to); },
                   x, gate, y);
}

void Builder::sum_pixels(const Value& a, const Value& b, float factor, const Value& y) const {
    program().emit([=](const Bindings& bindings, Tensor left, Tensor right,
                       Tensor to) { bindings.backend->sum_pixels(left, right, factor, to); },
                   a, b, y);
}

void Builder::dropout(int layer, const Value& x, const Value& y) const {
    const float probability = model.layers[layer].as<DropoutLayer>()->probability;
    program().emit(
        [=](const Bindings& b, Tensor from, Tensor to) {
            b.backend->dropout(from, {b.step, layer, probability}, to);
        },
        x, y);
}

PoolWindow window_of(const MaxPoolLayer& pool) {
    return {pool.size, pool.stride_y, pool.stride_x, pool.padding / 2};
}

Normalization training_normalization(const ConvolutionLayer& layer, const Bindings& bindings,
                                     const Tensor& moments) {
    const float* weights = bindings.weights;
    Normalization n{.bias = weights + layer.offsets.bias, .activation = layer.activation};
    if (!layer.batch_normalize) return n;
    const bool rolling = moments.data == nullptr;
    n.mean = rolling ? weights + layer.offsets.rolling_mean : moments.pixel<float>(0);
    n.variance = rolling ? weights + layer.offsets.rolling_variance : moments.pixel<float>(1);
    n.scale = weights + layer.offsets.scale;
    return n;
}

HeadGrid head_grid(const Model& model, int layer) {
    const Shape shape = model.shape_of(layer);
    return {shape.width, shape.height, model.net.width, model.net.height};
}

Network build_network(Backend& backend, const Model& model, const NetworkOptions& options) {
    Network network;
    network.layers.resize(model.layers.size());
    const Builder builder{backend, model, options, network};
    network.input = builder.new_tensor(model.input_shape());
    network.program.keep_from_start(network.input);
    emit_forward(builder);
    if (options.training) emit_backward(builder);
    network.program.plan_memory();
    return network;
}

}  // namespace stoker
