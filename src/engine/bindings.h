#pragma once

#include "stoker/backend/backend.h"

namespace stoker {

/// The device memory that a network runs on. A network is built without it, so that its size is known before
/// anything is allocated.
struct Bindings {
    Backend* backend = nullptr;
    std::byte* arena = nullptr;
    float* weights = nullptr;
    std::byte* working_weights = nullptr;  ///< In the compute type.

    // For training.
    float* deltas = nullptr;
    const StepValues* step = nullptr;
    const Truth* truths = nullptr;
    const int32_t* truth_counts = nullptr;
    float* constants = nullptr;
    HeadFigures* figures = nullptr;  ///< [heads]
    const float* loss_scale = nullptr;

    std::byte* input = nullptr;           ///< If given, the input lies here, and not in the arena.
    std::byte* packed_weights = nullptr;  ///< For inference, and for frozen layers.
    /// If given, the layers of the model's backbone read this in place of `step`.
    const StepValues* backbone_step = nullptr;
};

}  // namespace stoker
