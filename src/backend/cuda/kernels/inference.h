#pragma once

#include <string>
#include <vector>

#include "backend/cuda/kernels/kernels.h"
#include "stoker/backend/gpu_inference.h"

// The kernels of fused inference. Each function only queues work.

namespace stoker::cuda {

/// Tensor cores take 16-bit values in runs of so many.
constexpr int kTensorCoreWidth = 8;

/// What becomes of a convolution's sums: y = activation(sums * factor + bias) + addend.
struct LayerEnding {
    float factor = 1;
    const float* bias = nullptr;  ///< 16-byte aligned.
    Activation activation = Activation::linear;
    Tensor addend;  ///< In the convolution's type, if it has data.
    Tensor y;       ///< In that type, or in FP32.
};

/// `sums` has y's shape.
void end_layer(const Lane& lane, const Tensor& sums, const LayerEnding& ending);

/// A whole layer with one filter for each channel. Its kernel is [size][size][channels].
void convolve_depthwise(const Lane& lane, const ConvolutionShape& shape, const Tensor& x, const void* kernel,
                        const LayerEnding& ending);

/// The numbers of the tiles in which convolve_in_tiles() can run the layer, the most promising first. It
/// needs compute capability 8.0.
std::vector<int> suitable_tiles(const Lane& lane, const ConvolutionShape& shape, const Tensor& x);
std::string tile_name(int tile);
/// A whole layer, on tensor cores. x may be 8-bit. Each filter of the kernel is followed by zeros up to a
/// multiple of kTensorCoreWidth.
void convolve_in_tiles(const Lane& lane, int tile, const ConvolutionShape& shape, const Tensor& x,
                       const void* kernel, const LayerEnding& ending);

void find_candidates(const Lane& lane, const CandidateSearch& search);

}  // namespace stoker::cuda
