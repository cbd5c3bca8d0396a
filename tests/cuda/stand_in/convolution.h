#pragma once

#include <cudnn.h>

#include <array>
#include <vector>

#include "stoker/backend/convolution.h"

namespace stoker::stand_in {

/// A tensor as it was described to cuDNN, in the order N, C, H, W.
struct DescribedTensor {
    cudnnDataType_t type = CUDNN_DATA_FLOAT;
    std::vector<int64_t> sizes, strides;
    void* data = nullptr;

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

/// Computes what cuDNN's manual says, from the description alone.
void convolve(const DescribedConvolution& convolution);

}  // namespace stoker::stand_in
