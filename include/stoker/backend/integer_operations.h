#pragma once

#include <memory>

#include "stoker/backend/convolution.h"
#include "stoker/backend/operands.h"
#include "stoker/math/quantization.h"

namespace stoker {

/// Bytes, or FP32 values, which need no quantization.
struct QuantizedTensor {
    Tensor values;
    Quantization quantization;
};

/// Its input is in bytes, and the shape's type is that of its output: u8 or f32. It has no dilation, and
/// either one group or one for each channel and filter.
struct IntegerConvolution {
    ConvolutionShape shape;
    Activation activation = Activation::linear;
    Quantization input, output;
};

/// What INT8 inference adds to a Backend's operations. All take slices. Bytes that come from bytes through
/// linear, relu or leaky are the same on every back end.
class IntegerOperations {
public:
    virtual ~IntegerOperations() = default;

    /// Its pack() rounds the weights with round_kernel().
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
