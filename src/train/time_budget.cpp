#include "train/time_budget.h"

#include <algorithm>
#include <utility>

namespace stoker {
namespace {

/// The length is fitted again after this share of what is left.
constexpr double kStretch = 0.25;
/// The run aims at this share of the budget, and is left alone while it is within the rest of it.
constexpr double kAim = 0.99;
/// The first steps fill the cache, and may be so many times slower than the rest. Within this share of the
/// budget, such a pace does not shorten the run.
constexpr double kColdSlowdown = 4, kColdShare = 0.1;
constexpr int kLongest = 2'000'000'000;

double count_iterations(int from, int to, int /*length*/) {
    return to - from;
}

}  // namespace

TimeBudget::TimeBudget(double seconds, std::function<double()> clock, double earlier, int iteration,
                       Work work)
    : budget_(seconds),
      clock_(std::move(clock)),
      work_(work ? std::move(work) : Work(count_iterations)),
      earlier_(earlier),
      first_iteration_(iteration) {}

double TimeBudget::used(bool is_over) const {
    return std::max(earlier_ + clock_(), is_over ? budget_ : 0);
}

int TimeBudget::length(int iteration, int present_length, const CheckCosts& checks) {
    const double now = used();
    if (mark_iteration_ < 0 && iteration == first_iteration_)
        return earlier_ > 0 ? fit(iteration, present_length, checks) : present_length;

    int length = present_length;
    // The first fits come early, before the schedule has run far at the wrong length.
    double share = mark_iteration_ < 0 ? kStretch / 16 : kStretch;
    // After a divergence the iteration is an earlier one, and only a new stretch begins.
    if (mark_iteration_ >= 0 && iteration >= mark_iteration_) {
        if (iteration == mark_iteration_ || (iteration < next_iteration_ && now < next_seconds_))
            return length;
        const bool is_cold = std::exchange(is_first_stretch_, false) && now < kColdShare * budget_;
        paced_seconds_ = paced_seconds_ / 2 + now - mark_seconds_;
        paced_work_ = paced_work_ / 2 + work_(mark_iteration_, iteration, present_length);
        length = fit(iteration, length, checks);
        if (is_cold) {
            if (present_length < kColdSlowdown * length) length = std::max(length, present_length);
            paced_seconds_ = paced_work_ = 0;
            share = kStretch / 4;
        }
    }
    mark_iteration_ = iteration;
    mark_seconds_ = now;
    next_iteration_ = iteration + static_cast<int>(share * (length - iteration));
    next_seconds_ = now + share * (budget_ - now);
    return length;
}

// The pace of an earlier process is only a first guess, as the machine may be another.
double TimeBudget::seconds_of_unit(int length) const {
    const double seconds = paced_work_ > 0 ? paced_seconds_ / paced_work_
                                           : earlier_ / work_(0, std::max(first_iteration_, 1), length);
    return std::max(seconds, 1e-9);
}

int TimeBudget::fit(int iteration, int present_length, const CheckCosts& checks) const {
    const double now = used();
    const auto end_with = [&](int length) {
        const double unit = seconds_of_unit(length);
        // An image takes about half as long to check as to train on.
        const double check = checks.seconds > 0 ? checks.seconds : checks.batches * unit / 2;
        const double count = 1 + (checks.interval > 0 ? 1.0 * (length - iteration) / checks.interval : 0);
        return now + unit * work_(iteration, length, length) + count * check;
    };
    if (present_length > iteration) {
        const double end = end_with(present_length);
        if (end <= budget_ && end >= (2 * kAim - 1) * budget_) return present_length;
    }
    // The length also decides which iterations are the cheap ones, so it is searched for.
    int fits = iteration + 1;
    for (int too_long = kLongest; too_long - fits > 1;) {
        const int middle = fits + (too_long - fits) / 2;
        (end_with(middle) <= kAim * budget_ ? fits : too_long) = middle;
    }
    return fits;
}

}  // namespace stoker
