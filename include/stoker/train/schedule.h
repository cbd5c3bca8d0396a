#pragma once

#include <cstdint>

#include "stoker/config/net_settings.h"

namespace stoker {

/// The cfg's rate for the update that ends iteration `iteration`, which counts from 1.
float learning_rate(const ScheduleSettings& schedule, int iteration, uint64_t seed);

/// The same course of the rate over another number of iterations.
ScheduleSettings with_length(ScheduleSettings schedule, int max_batches);

/// How the rate grows with the number of replicas.
enum class RateScaling { linear, sqrt, none, automatic };

/// What `automatic` means for that optimizer.
RateScaling settled(RateScaling scaling, const OptimizerRule& rule);

float rate_scale_for(RateScaling scaling, int replicas);

/// What, beside the cfg, decides the values of a step.
struct RunSchedule {
    uint64_t seed = 0;
    int32_t replicas = 1;
    /// The iteration from which all this holds, and the steps that the optimizer had taken by then.
    int32_t origin = 0, steps_at_origin = 0;
    /// The factor on the rate goes from `first_scale` at `origin` to `scale`.
    float first_scale = 1, scale = 1;
    /// A further factor, which each divergence lowers.
    float caution = 1;
    /// The first iteration that the moving average of the weights can have seen.
    int32_t average_from = 1;
    /// The last iteration of the frozen start, or -1 while that goes on, and the optimizer's steps by then.
    int32_t thawed_at = -1, steps_at_thaw = 0;

    /// Call it before the steps that follow `iteration`. It ends the frozen start once that has had its share
    /// of the run, and for good: the run's end may move, but a backbone never freezes again.
    void thaw_if_due(const NetSettings& net, int iteration);

    /// The schedule that goes on from `iteration` with that many replicas and that factor.
    RunSchedule continued(const NetSettings& net, int iteration, int new_replicas, float new_scale) const;
    /// The same, but with an optimizer whose state is empty at `iteration`.
    RunSchedule restarted(int iteration) const;

    float scale_at(const NetSettings& net, int iteration) const;
    /// For one replica, in the step that ends at `iteration`.
    StepValues values(const NetSettings& net, int iteration, int replica) const;
};

}  // namespace stoker
