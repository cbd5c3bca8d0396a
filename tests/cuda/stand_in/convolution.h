#pragma once

#include <cudnn.h>

#include <array>
#include <cmath>
#include <vector>

#include "stoker/backend/convolution.h"

namespace stoker::stand_in {

/// A tensor as it was described to cuDNN, in the order N, C, H, W.
struct DescribedTensor {
    cudnnDataType_t type = CUDNN_DATA_FLOAT;
    std::vector<int64_t> sizes, strides;
    void* data = nullptr;  ///< Null for a virtual tensor, which only its graph sees.
    int64_t id = 0;

    /// From the first value to the end of the last.
    size_t bytes() const;
};

struct DescribedConvolution {
    ConvolutionPass pass = ConvolutionPass::forward;
    DescribedTensor x, w, y;
    std::vector<int64_t> strides, paddings, dilations;
    bool flipped = false;
    float alpha = 1, beta = 0;
};

struct DescribedPointwise {
    cudnnPointwiseMode_t mode = CUDNN_POINTWISE_ADD;
    float lower_slope = 0, upper_clip = INFINITY;
    DescribedTensor x, b, y;  ///< b has no sizes if there is none. It has x's, or one value for each channel.
};

/// Computes what cuDNN's manual says, from the description alone. `after` are the graph's other operations.
void convolve(DescribedConvolution convolution, std::vector<DescribedPointwise> after = {});

}  // namespace stoker::stand_in
