#include "train/time_budget.h"

#include <algorithm>

namespace stoker {
namespace {

/// The length is fitted again after this share of what is left.
constexpr double kStretch = 0.25;
/// The run aims at this share of the budget, and is left alone while it is within the rest of it.
constexpr double kAim = 0.99;
constexpr double kLongest = 2e9;

}  // namespace

TimeBudget::TimeBudget(double seconds, std::function<double()> clock, double earlier, int iteration)
    : budget_(seconds),
      clock_(std::move(clock)),
      earlier_(earlier),
      first_iteration_(iteration),
      // The earlier pace is only a first guess, as the machine may be another.
      paced_seconds_(earlier / std::max(iteration, 1)),
      paced_iterations_(earlier > 0 ? 1 : 0) {}

double TimeBudget::used(bool is_over) const {
    return std::max(earlier_ + clock_(), is_over ? budget_ : 0);
}

int TimeBudget::length(int iteration, int present_length, const CheckCosts& checks) {
    const double now = used();
    if (mark_iteration_ < 0 && iteration == first_iteration_)
        return paced_iterations_ > 0 ? fit(iteration, present_length, checks) : present_length;

    int length = present_length;
    // After a divergence the iteration is an earlier one, and only a new stretch begins.
    if (mark_iteration_ >= 0 && iteration >= mark_iteration_) {
        if (iteration == mark_iteration_ || (iteration < next_iteration_ && now < next_seconds_))
            return length;
        paced_seconds_ = paced_seconds_ / 2 + now - mark_seconds_;
        paced_iterations_ = paced_iterations_ / 2 + iteration - mark_iteration_;
        length = fit(iteration, length, checks);
    }
    // The first fit comes early, before the schedule has run far at the wrong length.
    const double share = mark_iteration_ < 0 ? kStretch / 16 : kStretch;
    mark_iteration_ = iteration;
    mark_seconds_ = now;
    next_iteration_ = iteration + static_cast<int>(share * (length - iteration));
    next_seconds_ = now + share * (budget_ - now);
    return length;
}

int TimeBudget::fit(int iteration, int present_length, const CheckCosts& checks) const {
    const double step = std::max(paced_seconds_ / paced_iterations_, 1e-9);
    // An image takes about half as long to check as to train on.
    const double check = checks.seconds > 0 ? checks.seconds : checks.batches * step / 2;
    const double pace = step + (checks.interval > 0 ? check / checks.interval : 0);
    const double start = used() + check;
    const double end = start + (present_length - iteration) * pace;
    if (present_length > iteration && end <= budget_ && end >= (2 * kAim - 1) * budget_)
        return present_length;
    return static_cast<int>(std::min(iteration + std::max((kAim * budget_ - start) / pace, 1.0), kLongest));
}

}  // namespace stoker
