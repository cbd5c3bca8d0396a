#include "train/run_length.h"

#include <algorithm>
#include <climits>

#include "train/rank_messages.h"
#include "train/run_cost.h"

namespace stoker {

RunLength::RunLength(Job& job, const TrainOptions& options, RunState& run, Stopwatch clock)
    : job_(job), run_(run), stop_at_(options.stop_at), cfg_schedule_(job.model.net.schedule) {
    if (!options.seconds) return;
    const RunCost cost(job.model, run.schedule);
    budget_.emplace(
        *options.seconds, [clock] { return clock.seconds(); }, run.timed_seconds, run.iteration,
        [cost](int from, int to, int length) { return cost.between(from, to, length); });
}

int RunLength::end() const {
    return std::min(stop_at_.value_or(INT_MAX), max_batches());
}

int RunLength::fit(Ranks& ranks, int submitted, const Validation* validation) {
    if (!budget_) return max_batches();
    CheckCosts checks;
    if (validation != nullptr)
        checks = {validation->interval(), validation->seconds(), validation->batches()};
    int32_t length = budget_->length(submitted, max_batches(), checks);
    broadcast(ranks, length);
    return length;
}

void RunLength::move(int max_batches, int submitted) {
    // An ema_alpha average that has not begun must not count as begun because half-way has moved.
    if (!job_.model.net.optimizer.warm_average && submitted < job_.checkpoints.max_batches / 2)
        run_.schedule.average_from = std::max(run_.schedule.average_from, submitted + 1);
    job_.checkpoints.set_max_batches(max_batches);
    job_.model.net.schedule = with_length(cfg_schedule_, max_batches);
}

void RunLength::skip(double seconds) {
    if (budget_) budget_->skip(seconds);
}

double RunLength::timed_seconds() const {
    return budget_ ? budget_->used(run_.iteration >= max_batches()) : run_.timed_seconds;
}

void RunLength::close_budget() {
    if (budget_) run_.timed_seconds = budget_->used();
    budget_.reset();
}

}  // namespace stoker
