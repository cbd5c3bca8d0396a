#pragma once

#include <vector>

#include "stoker/monitor/monitor.h"

namespace stoker {

/// Consecutive steps, summed up.
struct Stretch {
    int first = 0, last = 0;  ///< Iterations.
    int steps = 0;
    int finite_steps = 0;  ///< The losses are those of these steps alone.
    double lowest_loss = 0, highest_loss = 0, average_loss_sum = 0;
    double data_seconds = 0, averaging_seconds = 0, seconds = 0;
    double images = 0;

    double average_loss() const { return average_loss_sum / finite_steps; }
    void extend(const Stretch& next);
};

/// Joins the stretches that start in the same run of `iterations`.
std::vector<Stretch> coarsen(const std::vector<Stretch>& stretches, int64_t iterations);

/// A run of any length in a bounded size: the longer it gets, the more steps each stretch holds.
class History {
public:
    /// False, and nothing changes, unless the record is later than all before it.
    bool add(const StepRecord& step);
    bool add(const ValidationRecord& validation);
    /// A stretch that reaches past `iteration` goes as a whole.
    void rewind(int iteration);

    const std::vector<Stretch>& stretches() const { return stretches_; }
    const std::vector<ValidationRecord>& validations() const { return validations_; }
    int last_iteration() const { return stretches_.empty() ? 0 : stretches_.back().last; }
    /// Null if there is none.
    const ValidationRecord* best_validation() const;

    std::string to_text() const;
    /// Nothing if the text is damaged or of another version.
    static std::optional<History> from_text(std::string_view text);

private:
    int64_t stretch_iterations_ = 1;
    std::vector<Stretch> stretches_;
    std::vector<ValidationRecord> validations_;
};

}  // namespace stoker
