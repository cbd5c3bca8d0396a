#pragma once

#include "stoker/backend/tensor.h"
#include "stoker/math/activation.h"
#include "stoker/math/batch_norm.h"
#include "stoker/math/optimizer.h"
#include "stoker/math/slot_rule.h"
#include "stoker/math/weight_mix.h"

// The arguments of the larger operations. Every pointer is to the back end's memory.

namespace stoker {

/// y = activation(scale * (x - mean) / sqrt(variance + epsilon) + bias), by channel. Without batch norm,
/// mean, variance and scale are null; bias may be null too.
struct Normalization {
    const float* mean = nullptr;
    const float* variance = nullptr;
    const float* scale = nullptr;
    const float* bias = nullptr;
    Activation activation = Activation::linear;
};

struct BatchStatistics {
    float* mean = nullptr;      ///< Written.
    float* variance = nullptr;  ///< Written; the biased one.
    float* rolling_mean = nullptr;
    float* rolling_variance = nullptr;
    float rolling_rate = kRollingRate;
    const StepValues* step = nullptr;  ///< Its rolling rate, if it has one, comes first.

    STOKER_INLINE float rate() const {
        return step != nullptr && step->rolling_rate > 0 ? step->rolling_rate : rolling_rate;
    }
};

struct NormalizationDeltas {
    /// Both are added to. Either is null if the normalization lacks that array.
    float* scale = nullptr;
    float* bias = nullptr;
    /// If a FusedBackward has gathered them, which saves a pass: each channel's sum of d, and then each one's
    /// of d * (x - mean), where d is the delta before the activation.
    const float* sums = nullptr;
};

/// Window (y, x) starts at (y * stride_y - offset, x * stride_x - offset); cells outside the image do not
/// count.
struct PoolWindow {
    int32_t size = 1, stride_y = 1, stride_x = 1, offset = 0;

    /// The cells of window (y, x) that lie inside an image.
    STOKER_INLINE int cells_inside(int y, int x, int height, int width) const {
        const int top = y * stride_y - offset, left = x * stride_x - offset;
        return (smaller(top + size, height) - larger(top, 0)) *
               (smaller(left + size, width) - larger(left, 0));
    }
};

/// How the values of a block of pixels become the channels of one pixel.
enum class ReorgOrder : int32_t {
    /// [reorg3d]: the block's pixels one after another, row by row.
    blocks,
    /// [reorg]: that rule, applied to an image's NCHW memory read as if it had stride² times fewer channels
    /// and stride times longer sides.
    yolov2,
};

struct DropoutMask {
    const StepValues* step = nullptr;
    int32_t layer = 0;
    float probability = 0;
};

/// Attention of each pixel to all pixels of its image. For each head in turn, the input has `key_dim`
/// channels of queries, as many of keys, and the values; the output has the heads' values.
struct Attention {
    int32_t heads = 1, key_dim = 1;
    /// [images][heads][pixels]: the logarithm of each softmax's denominator, from which the backward pass
    /// makes the weights again. Null in inference.
    float* log_sums = nullptr;
    /// As large, for the backward pass to use as it likes.
    float* workspace = nullptr;
};

struct AlignedLoss;  // in math/aligned_loss.h

/// The flat buffers, each of `count` floats, which the segments cover in order and without gaps.
struct Update {
    OptimizerRule rule;
    const StepValues* step = nullptr;
    const ParameterSegment* segments = nullptr;
    int32_t segment_count = 0;
    size_t count = 0;
    float* weights = nullptr;
    float* deltas = nullptr;
    float* first_moments = nullptr;
    float* second_moments = nullptr;  ///< Adam only.
    float* averages = nullptr;        ///< Null without a moving average.
    /// The weights again, for convolutions in a 16-bit type; null in FP32.
    void* working_weights = nullptr;
    DataType working_type = DataType::f32;
    LossScale* loss_scale = nullptr;
    /// Written: the length of the deltas, unscaled and for one image. After an overflow it is not finite.
    float* gradient_norm = nullptr;
};

}  // namespace stoker
