#pragma once

#include <bit>
#include <memory>
#include <string>

#include "stoker/backend/convolution.h"
#include "stoker/backend/operands.h"
#include "stoker/math/quantization.h"
#include "stoker/math/rounded_kernel.h"

namespace stoker {

/// Bytes, or FP32 values, which need no quantization.
struct QuantizedTensor {
    Tensor values;
    Quantization quantization;
};

/// What a term of a sum is multiplied by. For bytes it has 16 significant bits, so the product is exact.
inline float term_factor(const QuantizedTensor& term, const QuantizedTensor& y) {
    const float unit = y.values.type == DataType::u8 ? y.quantization.scale : 1;
    if (term.values.type != DataType::u8) return 1 / unit;
    return std::bit_cast<float>((std::bit_cast<uint32_t>(term.quantization.scale / unit) + 0x80) & ~0xffU);
}

/// Its input is in bytes, and the shape's type is that of its output: u8 or f32. It has no dilation, and
/// either one group or one for each channel and filter.
struct IntegerConvolution {
    ConvolutionShape shape;
    Activation activation = Activation::linear;
    Quantization input, output;

    RoundedKernel round(const float* kernel, const float* bias) const {
        return round_kernel(kernel, bias, shape.filters, shape.kernel_count() / shape.filters, input.scale,
                            keeps_headroom(shape.size, shape.stride_x, shape.channels / shape.groups));
    }
    /// Whether a sum is scaled to the output's steps before the activation, rather than after it.
    bool scales_first() const { return is_homogeneous(activation); }
    float output_scale() const { return shape.type == DataType::u8 ? output.scale : 1; }
    /// What a filter's sum, with its bias, is multiplied by before the activation.
    float factor(float filter_scale) const {
        return filter_scale * input.scale / (scales_first() ? output_scale() : 1);
    }
};

/// What INT8 inference adds to a Backend's operations. All take slices. Bytes that come from bytes through
/// linear, relu or leaky are the same on every back end.
class IntegerOperations {
public:
    virtual ~IntegerOperations() = default;

    /// The instructions that it uses.
    virtual std::string name() const = 0;

    /// Its pack() rounds the weights with IntegerConvolution::round().
    virtual std::unique_ptr<FusedConvolution> plan(const IntegerConvolution& convolution) = 0;
    /// y = activation(a + b), or of a alone if b has no data. The activation is linear, relu or leaky.
    virtual void sum(const QuantizedTensor& a, const QuantizedTensor& b, Activation activation,
                     const QuantizedTensor& y) = 0;

    // These two move bytes.
    virtual void max_pool(const Tensor& x, const PoolWindow& window, const Tensor& y) = 0;
    /// Between equal shapes it is a copy.
    virtual void upsample(const Tensor& x, const Tensor& y) = 0;
};

}  // namespace stoker
