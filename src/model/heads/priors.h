#pragma once

#include <algorithm>
#include <cmath>

namespace stoker {

/// The bias that gives a probability, within limits that training can soon leave.
inline float prior_logit(double probability) {
    const double bounded = std::clamp(probability, 1e-5, 0.99);
    return static_cast<float>(std::log(bounded / (1 - bounded)));
}

}  // namespace stoker
