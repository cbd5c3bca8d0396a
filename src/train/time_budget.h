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
    /// What the iterations after `from`, up to `to`, cost in a run of `length`, in any fixed unit.
    using Work = std::function<double(int from, int to, int length)>;

    /// `clock` gives the seconds since this process took up the run. `earlier` ones were spent on the run's
    /// first `iteration` iterations. Without `work`, all iterations cost alike.
    TimeBudget(double seconds, std::function<double()> clock, double earlier, int iteration, Work work = {});

    /// The run's length, which is always past `iteration`. Call it before each round.
    int length(int iteration, int present_length, const CheckCosts& checks);
    /// Keeps the time of a mAP check out of the pace of training.
    void skip(double seconds) { mark_seconds_ += seconds; }

    /// A run that is over has used all of it.
    double used(bool is_over = false) const;

private:
    int fit(int iteration, int present_length, const CheckCosts& checks) const;
    double seconds_of_unit(int length) const;

    double budget_;
    std::function<double()> clock_;
    Work work_;
    double earlier_;
    int first_iteration_;
    /// The pace so far, with the more recent stretches weighing more.
    double paced_seconds_ = 0, paced_work_ = 0;
    /// Where the stretch that is being timed began; -1 until the first round, a slow one, is over.
    int mark_iteration_ = -1;
    bool is_first_stretch_ = true;
    double mark_seconds_ = 0;
    int next_iteration_ = 0;
    double next_seconds_ = 0;
};

}  // namespace stoker
