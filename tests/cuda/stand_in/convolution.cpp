#include "cuda/stand_in/convolution.h"

#include <algorithm>
#include <map>
#include <stdexcept>

#include "stoker/math/half.h"

namespace stoker::stand_in {
namespace {

/// Calls `visit(stored value, index)` for each value, where the index counts in the order N, H, W, C.
template <typename Visitor>
void for_each_value(const DescribedTensor& tensor, const Visitor& visit) {
    const auto walk = [&](auto* data) {
        const int64_t *sizes = tensor.sizes.data(), *strides = tensor.strides.data();
        size_t index = 0;
        for (int64_t n = 0; n < sizes[0]; ++n) {
            for (int64_t h = 0; h < sizes[2]; ++h) {
                for (int64_t w = 0; w < sizes[3]; ++w) {
                    auto* pixel = data + n * strides[0] + h * strides[2] + w * strides[3];
                    for (int64_t c = 0; c < sizes[1]; ++c) visit(pixel[c * strides[1]], index++);
                }
            }
        }
    };
    if (tensor.type == CUDNN_DATA_FLOAT) walk(static_cast<float*>(tensor.data));
    if (tensor.type == CUDNN_DATA_HALF) walk(static_cast<Float16*>(tensor.data));
    if (tensor.type == CUDNN_DATA_BFLOAT16) walk(static_cast<BFloat16*>(tensor.data));
}

std::vector<float> values_of(const DescribedTensor& tensor, bool is_result) {
    std::vector<float> values(tensor.sizes[0] * tensor.sizes[1] * tensor.sizes[2] * tensor.sizes[3]);
    if (!is_result) for_each_value(tensor, [&](auto stored, size_t index) { values[index] = widen(stored); });
    return values;
}

/// What one cell of the kernel contributes at one output pixel.
void apply_cell(const DescribedConvolution& c, float* x, float* w, float* y) {
    const int64_t filters = c.w.sizes[0], depth = c.w.sizes[1];
    const int64_t group_filters = filters / (c.x.sizes[1] / depth);
    const int64_t filter_size = depth * c.w.sizes[2] * c.w.sizes[3];
    for (int64_t k = 0; k < filters; ++k) {
        float* inputs = x + k / group_filters * depth;
        float* weights = w + k * filter_size;
        float output = y[k];
        if (c.pass == ConvolutionPass::forward) {
            for (int64_t i = 0; i < depth; ++i) output += inputs[i] * weights[i];
            y[k] = output;
        } else if (c.pass == ConvolutionPass::backward_input) {
            for (int64_t i = 0; i < depth; ++i) inputs[i] += output * weights[i];
        } else {
            for (int64_t i = 0; i < depth; ++i) weights[i] += output * inputs[i];
        }
    }
}

void compute(const DescribedConvolution& c) {
    const bool forward = c.pass == ConvolutionPass::forward;
    const bool to_input = c.pass == ConvolutionPass::backward_input;
    std::vector<float> x = values_of(c.x, to_input), y = values_of(c.y, forward);
    std::vector<float> w = values_of(c.w, !forward && !to_input);

    const int64_t height = c.x.sizes[2], width = c.x.sizes[3], rows = c.y.sizes[2], columns = c.y.sizes[3];
    const int64_t cells = c.w.sizes[2] * c.w.sizes[3];
    for (int64_t pixel = 0; pixel < c.y.sizes[0] * rows * columns; ++pixel) {
        const int64_t image = pixel / columns / rows;
        const int64_t top = pixel / columns % rows * c.strides[0] - c.paddings[0];
        const int64_t left = pixel % columns * c.strides[1] - c.paddings[1];
        for (int64_t cell = 0; cell < cells; ++cell) {
            const int64_t row = top + cell / c.w.sizes[3] * c.dilations[0];
            const int64_t column = left + cell % c.w.sizes[3] * c.dilations[1];
            if (row < 0 || row >= height || column < 0 || column >= width) continue;
            apply_cell(c, &x[((image * height + row) * width + column) * c.x.sizes[1]],
                       &w[(c.flipped ? cells - 1 - cell : cell) * c.w.sizes[1]], &y[pixel * c.y.sizes[1]]);
        }
    }

    const std::vector<float>& sums = forward ? y : to_input ? x : w;
    for_each_value(forward    ? c.y
                   : to_input ? c.x
                              : c.w,
                   [&](auto& stored, size_t index) {
                       store(stored, c.alpha * sums[index] + (c.beta != 0 ? c.beta * widen(stored) : 0));
                   });
}

float result_of(const DescribedPointwise& p, float x, float b) {
    switch (p.mode) {
        case CUDNN_POINTWISE_ADD: return x + b;
        case CUDNN_POINTWISE_MUL: return x * b;
        case CUDNN_POINTWISE_RELU_FWD: return x < 0 ? p.lower_slope * x : std::min(x, p.upper_clip);
        case CUDNN_POINTWISE_SIGMOID_FWD: return 1 / (1 + std::exp(-x));
        case CUDNN_POINTWISE_SWISH_FWD: return x / (1 + std::exp(-x));
        case CUDNN_POINTWISE_SOFTPLUS_FWD: return std::log1p(std::exp(x));
        case CUDNN_POINTWISE_TANH_FWD: return std::tanh(x);
        default: throw std::logic_error("a pointwise operation that the stand-in lacks");
    }
}

void compute(const DescribedPointwise& p) {
    const std::vector<float> x = values_of(p.x, false);
    const std::vector<float> b = p.b.sizes.empty() ? std::vector<float>(1) : values_of(p.b, false);
    for_each_value(p.y, [&](auto& stored, size_t i) { store(stored, result_of(p, x[i], b[i % b.size()])); });
}

}  // namespace

size_t DescribedTensor::bytes() const {
    size_t last = 0;
    for (size_t axis = 0; axis < sizes.size(); ++axis) last += (sizes[axis] - 1) * strides[axis];
    return (last + 1) * (type == CUDNN_DATA_FLOAT ? 4 : 2);
}

void convolve(DescribedConvolution convolution, std::vector<DescribedPointwise> after) {
    std::map<int64_t, std::vector<float>> virtuals;
    const auto place = [&](DescribedTensor& tensor) {
        if (tensor.data != nullptr || tensor.sizes.empty()) return;
        tensor.data =
            virtuals.try_emplace(tensor.id, tensor.bytes() / sizeof(float) + 1, NAN).first->second.data();
    };
    place(convolution.y);
    compute(convolution);
    for (DescribedPointwise& pointwise : after) {
        for (DescribedTensor* tensor : {&pointwise.x, &pointwise.b, &pointwise.y}) place(*tensor);
        compute(pointwise);
    }
}

}  // namespace stoker::stand_in
