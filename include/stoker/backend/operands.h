#pragma once

#include "stoker/backend/tensor.h"
#include "stoker/math/activation.h"
#include "stoker/math/optimizer.h"
#include "stoker/math/yolo_loss.h"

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
};

/// Both are added to. Either is null if the normalization lacks that array.
struct NormalizationDeltas {
    float* scale = nullptr;
    float* bias = nullptr;
};

/// Window (y, x) starts at (y * stride_y - offset, x * stride_x - offset); cells outside the image do not
/// count.
struct PoolWindow {
    int32_t size = 1, stride_y = 1, stride_x = 1, offset = 0;
};

struct DropoutMask {
    const StepValues* step = nullptr;
    int32_t layer = 0;
    float probability = 0;
};

struct YoloLoss {
    YoloHead head;
    HeadGrid grid;
    const float* class_weights = nullptr;
    const Truth* truths = nullptr;  ///< [images][max_truths]
    const int32_t* truth_counts = nullptr;
    int32_t max_truths = 0;
    HeadFigures* figures = nullptr;  ///< Written.
};

/// Writes the deltas of slot number `slot` of one image.
STOKER_INLINE HeadFigures compute_slot(const YoloLoss& loss, const Tensor& raw, const Tensor& delta,
                                       size_t image, int slot) {
    const size_t offset =
        image * raw.height * raw.width * raw.channels + static_cast<size_t>(slot) * loss.head.slot_size();
    return SlotLoss(loss.head, loss.grid, loss.class_weights, slot_at(loss.head, loss.grid, slot),
                    raw.pixel<float>(0) + offset, delta.pixel<float>(0) + offset)
        .compute(loss.truths + image * loss.max_truths, loss.truth_counts[image]);
}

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
};

}  // namespace stoker
