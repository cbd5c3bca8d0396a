#include "backend/cuda/packed_weights.h"

#include <utility>

#include "backend/cuda/kernels/inference.h"
#include "backend/cuda/status.h"
#include "stoker/base/buffer.h"

namespace stoker::cuda {
namespace {

int whole_runs(int count) {
    return static_cast<int>(round_up(count, kTensorCoreWidth));
}

}  // namespace

PackedWeights::PackedWeights(const ConvolutionShape& layer)
    : shape(layer),
      padded(layer),
      is_depthwise(layer.groups > 1 && layer.groups == layer.channels && layer.groups == layer.filters) {
    if (shape.type != DataType::f32 && shape.groups == 1) {
        padded.channels = whole_runs(shape.channels);
        padded.filters = whole_runs(shape.filters);
    }
    const auto add = [&](size_t values, DataType type) {
        return std::exchange(bytes, bytes + round_up(values * size_of(type), 256));
    };
    if (padded.channels > shape.channels) add(shape.kernel_count(), shape.type);
    padded_kernel = add(padded.kernel_count(), shape.type);
    if (padded.channels > shape.channels || is_depthwise) own_kernel = add(padded.kernel_count(), shape.type);
    fp32_bias = add(shape.filters, DataType::f32);
    rounded_bias = add(shape.filters, shape.type);
}

void PackedWeights::pack(const Lane& lane, const float* kernel, const float* bias, void* packed) const {
    check(cudaMemsetAsync(packed, 0, bytes, lane.stream), "clearing memory");
    const auto rows_of = [](const void* data, DataType type, int rows, int length) {
        return dense_tensor(const_cast<void*>(data), type, 1, 1, rows, length);
    };
    const auto at = [&](size_t offset) { return static_cast<std::byte*>(packed) + offset; };
    const auto place = [&](const Tensor& rows, size_t offset, DataType type, int stride) {
        convert(lane, rows, rows_of(at(offset), type, rows.width, stride).slice(0, rows.channels), 1,
                nullptr);
    };
    const int cells = shape.size * shape.size, depth = cells * (shape.channels / shape.groups);
    const Tensor filters = rows_of(kernel, DataType::f32, shape.filters, depth);
    place(filters, 0, shape.type, depth);
    if (padded.channels > shape.channels) {
        place(rows_of(kernel, DataType::f32, shape.filters * cells, shape.channels), padded_kernel,
              shape.type, padded.channels);
        place(filters, own_kernel, shape.type, whole_runs(depth));
    }
    for (int cell = 0; is_depthwise && cell < cells; ++cell)
        place(filters.slice(cell, 1), own_kernel + size_of(shape.type) * cell * shape.filters, shape.type, 1);
    const Tensor biases = rows_of(bias, DataType::f32, 1, shape.filters);
    place(biases, fp32_bias, DataType::f32, shape.filters);
    place(biases, rounded_bias, shape.type, shape.filters);
}

}  // namespace stoker::cuda
