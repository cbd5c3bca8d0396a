#pragma once

#include <cmath>

#include "stoker/math/scalar.h"

namespace stoker {

constexpr float kBatchNormEpsilon = 1e-5F;
/// Darknet's share of a mini-batch in the rolling statistics.
constexpr float kRollingRate = 0.01F;

STOKER_INLINE float inverse_deviation(float variance) {
    return 1 / sqrtf(variance + kBatchNormEpsilon);
}

/// Moves the rolling statistics towards a mini-batch's. One that overflowed leaves them alone.
STOKER_INLINE void update_rolling(float mean, float biased_variance, float count, float rate,
                                  float& rolling_mean, float& rolling_variance) {
    if (!is_finite(mean) || !is_finite(biased_variance)) return;
    const float unbiased = count > 1 ? biased_variance * (count / (count - 1)) : biased_variance;
    rolling_mean += rate * (mean - rolling_mean);
    rolling_variance += rate * (unbiased - rolling_variance);
}

}  // namespace stoker
