#pragma once

#include <cstddef>

#include "backend/cuda/kernels/kernels.h"
#include "stoker/backend/convolution.h"

namespace stoker::cuda {

/// A layer's weights in the forms that its several ways want. Nearly always, one kernel serves them all.
struct PackedWeights {
    explicit PackedWeights(const ConvolutionShape& layer);

    void pack(const Lane& lane, const float* kernel, const float* bias, void* packed) const;

    ConvolutionShape shape;
    /// With the channels and filters that tensor cores want, so that cuDNN need not pad them in every call.
    ConvolutionShape padded;
    bool is_depthwise;

    // Offsets in bytes. The kernel of `shape` itself comes first.
    size_t padded_kernel = 0;
    size_t own_kernel = 0;  ///< For convolve_in_tiles() or convolve_depthwise().
    size_t fp32_bias = 0, rounded_bias = 0;
    size_t bytes = 0;
};

}  // namespace stoker::cuda
