#include "engine/builder.h"

#include <optional>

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

bool Builder::only_names(int layer) const {
    const auto* route = model.layers[layer].as<RouteLayer>();
    return route != nullptr && route->groups == 1 && model.layers[layer].inputs.size() == 1;
}

int Builder::source_of(int layer) const {
    const int source = model.layers[layer].inputs[0];
    return source != kNetworkInput && only_names(source) ? source_of(source) : source;
}

void Builder::convolve(int layer, ConvolutionPass pass, const Value& input, const Value& output) const {
    ConvolutionPlan* const planned = &plan(layer, pass);
    const ConvolutionLayer& c = *model.layers[layer].as<ConvolutionLayer>();
    const Value moments = pass == ConvolutionPass::forward ? network.layers[layer].moments : Value{};
    const auto statistics_in = [at = c.offsets, rate = options.rolling_rate](const Bindings& b,
                                                                             const Tensor& to) {
        return BatchStatistics{to.pixel<float>(0),
                               to.pixel<float>(1),
                               b.weights + at.rolling_mean,
                               b.weights + at.rolling_variance,
                               rate,
                               b.step};
    };
    std::optional<ConvolutionLayer> source;
    LayerValues read{.before_activation = input};
    if (!input) {
        source = *model.layers[source_of(layer)].as<ConvolutionLayer>();
        read = network.layers[source_of(layer)];
    }

    program().emit(
        [=, offset = c.offsets.kernel, fixed = options.fixed_parameters](
            const Bindings& b, Tensor x, Tensor x_moments, Tensor y, Tensor y_moments, Tensor workspace) {
            ConvolutionData data{x.data, b.working_weights + offset * size_of(x.type), y.data,
                                 workspace.data};
            if (pass == ConvolutionPass::backward_kernel) data.kernel = b.deltas + (offset - fixed);
            Normalization normalization;
            BatchStatistics statistics;
            if (source)
                data.input_normalization = &(normalization = training_normalization(*source, b, x_moments));
            if (y_moments.data != nullptr) data.statistics = &(statistics = statistics_in(b, y_moments));
            planned->run(data);
        },
        read.before_activation, read.moments, output, planned->gathers_statistics() ? moments : Value{},
        program().new_bytes(planned->workspace_bytes()));
    const size_t weight_bytes =
        pass == ConvolutionPass::backward_kernel ? 2 * sizeof(float) : size_of(options.type);
    program().add_cost({.operations = count_operations(convolution_shape(layer)),
                        .bytes = static_cast<double>(c.offsets.kernel_count * weight_bytes)});

    if (!moments || planned->gathers_statistics()) return;
    program().begin_part(layer, Work::normalize);
    program().emit(
        [=](const Bindings& b, Tensor y, Tensor to) { b.backend->batch_statistics(y, statistics_in(b, to)); },
        output, moments);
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
