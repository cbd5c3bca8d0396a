#include "model/onnx_writer.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "stoker/math/rounded_kernel.h"
#include "stoker/model/convolution_layer.h"
#include "stoker/model/weights.h"

namespace stoker {
namespace {

using onnx::Type;

Parameters prepare_parameters(const Model& model, const Parameters& trained, const OnnxOptions& options) {
    Parameters folded = fold_batch_norm(model, trained);
    if (!options.form.is_int8()) return folded;
    if (options.calibration == nullptr) throw std::logic_error("an export in INT8 without a calibration");
    return apply_calibration(model, *options.calibration, std::move(folded));
}

/// Without VNNI, other runtimes add the products of two neighbouring channels in 16 bits. This rounds each
/// filter that could overflow those more coarsely. `kernel` has `depth` channels in each cell.
void make_headroom(const float* kernel, const float* bias, size_t depth, float input_scale,
                   RoundedKernel& rounded) {
    const size_t taps = rounded.weights.size() / rounded.scales.size();
    for (size_t f = 0; f < rounded.scales.size(); ++f) {
        const float* from = kernel + f * taps;
        float largest = 0;
        for (size_t cell = 0; cell < taps; cell += depth) {
            for (size_t i = cell; i + 1 < cell + depth; i += 2)
                largest = std::max(largest, std::abs(from[i] + from[i + 1]));
        }
        const float scale = largest / INT8_MAX;
        if (scale <= rounded.scales[f]) continue;
        for (size_t i = 0; i < taps; ++i)
            rounded.weights[f * taps + i] = static_cast<int8_t>(std::lrint(from[i] / scale));
        rounded.scales[f] = scale;
        rounded.biases[f] = static_cast<int32_t>(std::lrint(bias[f] / input_scale / scale));
    }
}

}  // namespace

OnnxWriter::OnnxWriter(onnx::Graph& target, const Model& source, const Parameters& trained,
                       const OnnxOptions& options)
    : LayerContext{source},
      graph(target),
      parameters(prepare_parameters(source, trained, options)),
      precision_(options.form.precision),
      quantization_(options.form.is_int8() ? plan_quantization(source, *options.calibration)
                                           : std::vector<LayerQuantization>(source.layers.size())) {}

OnnxWriter::Slots OnnxWriter::write(const std::string& images) {
    graph.enter("input");
    outputs_[kNetworkInput] = precision_ == OnnxPrecision::fp16 ? graph.cast(images, Type::f16) : images;
    const std::vector<bool> used = layers_in_use(model);
    for (index = 0; index < std::ssize(used); ++index) {
        if (!used[index]) continue;
        try {
            write_layer();
        } catch (const Error& error) {
            fail("{}:{}: [{}] cannot be exported: {}", model.file, layer().where.line, layer().name,
                 error.what());
        }
    }
    graph.compute_in(Type::f32);
    return std::move(slots_);
}

void OnnxWriter::write_layer() {
    graph.enter(fmt::format("{}_{}", layer().name, index));
    // In 16 bits, a box in a large picture would be off by pixels.
    const bool is_head = layer().as<Head>() != nullptr;
    graph.compute_in(precision_ == OnnxPrecision::fp16 && !is_head ? Type::f16 : Type::f32);
    const std::string output = layer().kind->to_onnx(*this);
    outputs_[index] = quantization_[index].gives_bytes ? rounded(output, quantization_of(index)) : output;
}

std::string OnnxWriter::input(size_t which) {
    const std::string& x = outputs_.at(layer().inputs[which]);
    return precision_ == OnnxPrecision::fp16 && layer().as<Head>() != nullptr ? graph.cast(x, Type::f32) : x;
}

std::string OnnxWriter::channels(size_t which, int begin, int end) {
    const bool all = end - begin == input_shape(which).channels;
    return all ? input(which) : graph.slice(input(which), kChannels, begin, end);
}

std::string OnnxWriter::array(Role role, const onnx::Integers& shape) {
    const ParameterArray& values = *layer().array(role);
    std::string& name = arrays_[values.offset];
    if (name.empty()) name = graph.floats(in_file_order(values, parameters), shape);
    return name;
}

std::vector<std::string> OnnxWriter::convolution_operands(const onnx::Integers& kernel_shape) {
    const onnx::Integers filters{kernel_shape[0]};
    if (!quantization_[index].is_integer)
        return {input(), array(Role::kernel, kernel_shape), array(Role::bias, filters)};

    const Quantization of_input = quantization_of(layer().inputs[0]);
    const ParameterArray& kernel = *layer().array(Role::kernel);
    const ConvolutionLayer& convolution = *layer().as<ConvolutionLayer>();
    const size_t taps = kernel.count / kernel.filters, depth = taps / kernel.cells;
    const float *floats = &parameters[kernel.offset], *bias = &parameters[layer().array(Role::bias)->offset];
    RoundedKernel integers =
        round_kernel(floats, bias, kernel.filters, taps, of_input.scale,
                     keeps_headroom(convolution.size, convolution.stride_x, static_cast<int>(depth)));
    // A first layer would overflow on every bright pixel and suffers most from coarser weights, so the
    // runtime gets its image in floating point. Stoker's own headroom needs whole groups of 8 channels.
    const bool is_for_cpus = precision_ == OnnxPrecision::int8;
    const bool takes_floats = is_for_cpus && layer().inputs[0] == kNetworkInput;
    if (is_for_cpus && !takes_floats && !keeps_headroom(1, 1, static_cast<int>(depth)))
        make_headroom(floats, bias, depth, of_input.scale, integers);
    // ONNX has a filter's channels before its cells.
    std::vector<int8_t> reordered(kernel.count);
    for (size_t i = 0; i < kernel.count; ++i)
        reordered[i - i % taps + i % depth * kernel.cells + i % taps / depth] = integers.weights[i];
    const auto widened = [&]<typename T>(Type type, const std::vector<T>& values,
                                         const onnx::Integers& shape) {
        return graph.node("DequantizeLinear",
                          {graph.constant(type, values, shape), graph.floats(integers.scales, filters),
                           graph.constant(type, std::vector<T>(kernel.filters), filters)},
                          {{"axis", 0}});
    };
    const std::string x = takes_floats ? input() : rounded(input(), of_input);
    const std::string weights = widened(Type::i8, reordered, kernel_shape);
    // TensorRT rounds the bias itself.
    if (!is_for_cpus) return {x, weights, array(Role::bias, filters)};
    for (float& scale : integers.scales) scale *= of_input.scale;
    return {x, weights, widened(Type::i32, integers.biases, filters)};
}

void OnnxWriter::add_detections(const std::string& boxes, const std::string& scores, int64_t count) {
    slots_.boxes.push_back(boxes);
    slots_.scores.push_back(scores);
    slots_.count += count;
}

Quantization OnnxWriter::quantization_of(int source) const {
    const Quantization own = source == kNetworkInput ? kImageQuantization : quantization_[source].output;
    if (precision_ != OnnxPrecision::symmetric_int8) return own;
    return {own.scale * static_cast<float>(std::max(own.zero_point, UINT8_MAX - own.zero_point)) / INT8_MAX,
            0};
}

std::string OnnxWriter::rounded(const std::string& x, Quantization by) {
    if (const auto known = rounded_.find(x); known != rounded_.end()) return known->second;
    const std::string scale = graph.scalar(by.scale);
    const std::string zero = graph.constant(precision_ == OnnxPrecision::symmetric_int8 ? Type::i8 : Type::u8,
                                            std::vector{static_cast<uint8_t>(by.zero_point)}, {});
    const std::string y =
        graph.node("DequantizeLinear", {graph.node("QuantizeLinear", {x, scale, zero}), scale, zero});
    return rounded_[x] = rounded_[y] = y;
}

}  // namespace stoker
