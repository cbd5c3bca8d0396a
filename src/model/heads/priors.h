#pragma once

#include <algorithm>
#include <cmath>

namespace stoker {

/// The bias that gives a probability, within limits that training can soon leave.
inline float prior_logit(double probability) {
    const double bounded = std::clamp(probability, 1e-5, 0.99);
    return static_cast<float>(std::log(bounded / (1 - bounded)));
}

/// No score above `threshold` has a factor whose logit is below this. It leaves room for rounding.
inline float least_logit(float threshold) {
    return threshold > 0 ? std::log(threshold / (1.0001F - std::min(threshold, 1.F))) - 1e-3F : -INFINITY;
}

}  // namespace stoker
