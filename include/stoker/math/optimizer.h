#pragma once

#include <cmath>

#include "stoker/math/scalar.h"

// A delta is a negative gradient, summed over the images of an iteration, as in Darknet.

namespace stoker {

/// Fixed for the run.
struct OptimizerRule {
    bool adam = false;
    float momentum = 0.9F;
    float decay = 0.0001F;
    float beta1 = 0.9F, beta2 = 0.999F, epsilon = 1e-6F;
    float average_keep = 0;  ///< The cfg's ema_alpha.
    float images = 1;        ///< For each iteration.
    bool decoupled = false;  ///< With `adam`, AdamW: the decay does not pass through the moments.
    /// The average runs from the first step and is the run's result. `average_keep` is then weight_average.
    bool warm_average = false;
};

/// What happens to the moving average of the weights after an update.
enum class AverageAction : int32_t { none, start, follow, adopt };

/// What changes from step to step. It lives in device memory, so that a recorded step can be replayed.
struct StepValues {
    uint64_t dropout_key = 0;
    int32_t iteration = 0;
    float learning_rate = 0;
    float adam_correction1 = 1, adam_correction2 = 1;  ///< 1 / (1 - beta^iteration)
    AverageAction average = AverageAction::none;
    int64_t images_seen = 0;  ///< The current mini-batch included. A Replica sets it.
    /// With a warm average: this step's share in it, and each mini-batch's in the rolling statistics.
    float average_rate = 0, rolling_rate = 0;
    /// Adam's corrections for the segments that start late, and so have taken fewer steps.
    float late_correction1 = 1, late_correction2 = 1;
    bool backbone_frozen = false;  ///< The step is part of the cfg's frozen_start.
};

/// A run of the flat parameter buffer that is updated alike.
struct ParameterSegment {
    uint64_t offset = 0, count = 0;  ///< In floats; multiples of 64.
    float rate_factor = 1;
    float clip = INFINITY;
    int32_t first_update = 0;  ///< Earlier iterations leave it alone.
    bool decays = false;
    bool starts_late = false;  ///< It is left alone while the backbone is frozen.
};

/// Updates one parameter. `second` is Adam's second moment.
template <bool adam>
STOKER_INLINE float updated_weight(const OptimizerRule& rule, const StepValues& step,
                                   const ParameterSegment& segment, float weight, float delta, float& first,
                                   [[maybe_unused]] float& second) {
    const float rate = step.learning_rate * segment.rate_factor;
    if constexpr (adam) {
        const float pull = delta - (rule.decoupled ? 0 : rule.decay * rule.images) * weight;
        weight -= (rule.decoupled && segment.decays ? rate * rule.decay : 0) * weight;
        first = rule.beta1 * first + (1 - rule.beta1) * pull;
        second = rule.beta2 * second + (1 - rule.beta2) * pull * pull;
        const float correction1 = segment.starts_late ? step.late_correction1 : step.adam_correction1;
        const float correction2 = segment.starts_late ? step.late_correction2 : step.adam_correction2;
        weight += rate * first * correction1 / (sqrtf(second * correction2) + rule.epsilon);
    } else {
        first =
            rule.momentum * first + delta * (1 / rule.images) - (segment.decays ? rule.decay : 0) * weight;
        weight += rate * first;
    }
    return clamped(weight, -segment.clip, segment.clip);
}

STOKER_INLINE void update_average(const OptimizerRule& rule, AverageAction action, float& weight,
                                  float& average) {
    if (action == AverageAction::start) average = weight;
    if (action == AverageAction::follow) average += (1 - rule.average_keep) * (weight - average);
    if (action == AverageAction::adopt) weight = average;
}

STOKER_INLINE void update_average(const OptimizerRule& rule, const StepValues& step, float& weight,
                                  float& average) {
    if (step.average == AverageAction::follow && rule.warm_average) {
        average += step.average_rate * (weight - average);
    } else {
        update_average(rule, step.average, weight, average);
    }
}

/// Keeps FP16 deltas inside their range. It lives in device memory.
struct LossScale {
    float scale = 1;
    int32_t growth_interval = 0;  ///< 0 keeps the scale fixed.
    int32_t clean_steps = 0;
    int32_t skipped_updates = 0;

    /// Darknet's deltas are sums, not means, so the useful range lies well below PyTorch's 65536.
    static constexpr LossScale dynamic() { return {256, 500, 0, 0}; }

    STOKER_INLINE void after_update(bool overflowed) {
        skipped_updates += overflowed ? 1 : 0;
        if (growth_interval == 0) return;
        if (overflowed) {
            scale = larger(scale / 2, 0x1p-12F);
            clean_steps = 0;
        } else if (++clean_steps >= growth_interval) {
            scale = smaller(scale * 2, 0x1p15F);
            clean_steps = 0;
        }
    }
};

}  // namespace stoker
