#pragma once

#include <optional>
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

/// How pretrained layers are treated. The names are the cfg's keys.
struct FineTuneSettings {
    int backbone = 0;         ///< So many layers, from the first, are pretrained.
    float backbone_rate = 1;  ///< A factor on their learning rate.
    float frozen_start = 0;   ///< The share of the run, at its start, in which they are frozen.
    int frozen_layers = 0;    ///< So many layers, from the first, are frozen for the whole run.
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
    FineTuneSettings fine_tune;
    std::optional<float> thresh;  ///< The model's own threshold, for when the user gives none.

    /// Images for each iteration.
    int batch() const { return mini_batch * subdivisions; }
};

NetSettings read_net_settings(SectionReader& net);

}  // namespace stoker
