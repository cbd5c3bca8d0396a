#pragma once

#include <vector>

#include "stoker/math/optimizer.h"

namespace stoker {

/// What a replica carries from step to step beside its parameters. The arrays have the layout of the
/// trainable parameters; an empty one stands for zeros.
struct OptimizerState {
    std::vector<float> first_moments, second_moments;
    std::vector<float> averages;  ///< Empty unless the latest step kept the moving average of the weights.
    LossScale loss_scale;
};

}  // namespace stoker
