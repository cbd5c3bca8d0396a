#pragma once

#include "stoker/data/input_size.h"
#include "stoker/model/model.h"
#include "stoker/train/schedule.h"

namespace stoker {

/// Estimates what a run's steps cost while the input grows and the backbone is frozen. The unit is an
/// iteration at the cfg's size in which the backbone learns.
class RunCost {
public:
    /// The schedule must outlive it.
    RunCost(const Model& model, const RunSchedule& schedule);

    /// Of an iteration at the cfg's size in the frozen start.
    double frozen() const { return frozen_; }
    /// Of the iterations after `from`, up to `to`, if the run has `length` of them.
    double between(int from, int to, int length) const;

private:
    const RunSchedule& schedule_;
    SizeSchedule sizes_;
    float frozen_start_;
    double frozen_;
};

}  // namespace stoker
