#pragma once

#include <functional>

namespace stoker {

/// What the mAP checks of a run cost.
struct CheckCosts {
    int interval = 0;    ///< In iterations; 0 without checks.
    double seconds = 0;  ///< Of the latest; 0 before the first.
    double batches = 0;  ///< The size of the validation set.
};

/// Works out how many iterations fit into a time, and again as the end comes nearer.
class TimeBudget {
public:
    /// `clock` gives the seconds since this process took up the run. `earlier` ones were spent on the run's
    /// first `iteration` iterations.
    TimeBudget(double seconds, std::function<double()> clock, double earlier, int iteration);

    /// The run's length, which is always past `iteration`. Call it before each round.
    int length(int iteration, int present_length, const CheckCosts& checks);
    /// Keeps the time of a mAP check out of the pace of training.
    void skip(double seconds) { mark_seconds_ += seconds; }

    /// A run that is over has used all of it.
    double used(bool is_over = false) const;

private:
    int fit(int iteration, int present_length, const CheckCosts& checks) const;

    double budget_;
    std::function<double()> clock_;
    double earlier_;
    int first_iteration_;
    /// The pace so far, with the more recent stretches weighing more.
    double paced_seconds_, paced_iterations_;
    /// Where the stretch that is being timed began; -1 until the first round, a slow one, is over.
    int mark_iteration_ = -1;
    double mark_seconds_ = 0;
    int next_iteration_ = 0;
    double next_seconds_ = 0;
};

}  // namespace stoker
