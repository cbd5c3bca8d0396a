#pragma once

#include <vector>

#include "stoker/config/augment_settings.h"
#include "stoker/config/section.h"
#include "stoker/math/optimizer.h"

namespace stoker {

enum class Policy { constant, steps, step, exp, poly, sigmoid, random, sgdr };

/// The names are the cfg's keys.
struct ScheduleSettings {
    float learning_rate = 0.001F;
    int max_batches = 0;
    int burn_in = 0;
    float power = 4;
    Policy policy = Policy::constant;
    std::vector<int> steps;
    std::vector<float> scales;
    int step = 1;
    float scale = 1;
    float gamma = 1;
    float learning_rate_min = 1e-5F;
    int sgdr_cycle = 0;
    int sgdr_mult = 2;
};

/// The [net] section.
struct NetSettings {
    int width = 0, height = 0, channels = 0;
    int mini_batch = 1;  ///< Images for each forward pass in training.
    int subdivisions = 1;
    ScheduleSettings schedule;
    OptimizerRule optimizer;
    AugmentSettings augment;
    float max_chart_loss = 20;  ///< The top of the chart's loss axis.
    Location batch_where, max_batches_where;
    bool head_priors = false;

    /// Images for each iteration.
    int batch() const { return mini_batch * subdivisions; }
};

NetSettings read_net_settings(SectionReader& net);

}  // namespace stoker
