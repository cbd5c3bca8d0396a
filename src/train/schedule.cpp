#include "stoker/train/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "stoker/base/random.h"

namespace stoker {
namespace {

double stepped_factor(const ScheduleSettings& s, int t) {
    double factor = 1;
    for (size_t i = 0; i < s.steps.size() && s.steps[i] <= t; ++i) factor *= s.scales[i];
    return factor;
}

double warm_restart_rate(const ScheduleSettings& s, int t) {
    int64_t start = 0;
    int64_t length = s.sgdr_cycle;
    if (s.sgdr_mult == 1) start = (t - 1) / length * length;
    for (; start + length < t; length *= s.sgdr_mult) start += length;
    const double phase = std::numbers::pi * static_cast<double>(t - start) / static_cast<double>(length);
    return s.learning_rate_min + 0.5 * (s.learning_rate - s.learning_rate_min) * (1 + std::cos(phase));
}

double scheduled_rate(const ScheduleSettings& s, int t, uint64_t seed) {
    const double rate = s.learning_rate;
    const double power = s.power;
    if (t < s.burn_in) return rate * std::pow(static_cast<double>(t) / s.burn_in, power);
    switch (s.policy) {
        case Policy::steps: return rate * stepped_factor(s, t);
        case Policy::step: return rate * std::pow(s.scale, t / s.step);
        case Policy::exp: return rate * std::pow(s.gamma, t);
        case Policy::poly:
            return rate * std::pow(std::max(0.0, 1 - static_cast<double>(t) / s.max_batches), power);
        case Policy::sigmoid: return rate / (1 + std::exp(static_cast<double>(s.gamma) * (t - s.step)));
        case Policy::random:
            return rate * std::pow(Random(seed, Purpose::learning_rate, {static_cast<uint64_t>(t)}).uniform(),
                                   power);
        case Policy::sgdr: return warm_restart_rate(s, t);
        default: return rate;
    }
}

/// Counted in iterations, the burn-in would be over in a few steps of many replicas, and the large gradients
/// of the start would throw the weights far. So it gets the steps that it has on one, as far as the run
/// allows.
int stretched_burn_in(const ScheduleSettings& s, int replicas) {
    return static_cast<int>(std::clamp<int64_t>(s.max_batches / 4, s.burn_in, int64_t{s.burn_in} * replicas));
}

/// The share of the rate in a stretched burn-in; 1 outside one. It rises sooner than the cfg's, or most of it
/// would be spent at no rate at all. A burn-in that was over at the schedule's origin does not begin again.
float stretched_share(const ScheduleSettings& s, const RunSchedule& run, int t) {
    const int burn_in = stretched_burn_in(s, run.replicas);
    if (burn_in == s.burn_in || run.origin >= s.burn_in || t >= burn_in) return 1;
    return std::pow(static_cast<float>(t) / static_cast<float>(burn_in), std::min(s.power, 2.F));
}

/// The average runs from half-way until 1,000 iterations before the end, and then replaces the weights.
/// The step covers the iterations after `before`, up to `t`.
AverageAction average_action(const NetSettings& net, int before, int t, int first_iteration) {
    const int start = std::max(net.schedule.max_batches / 2, first_iteration);
    const int adoption = net.schedule.max_batches - 1000;
    if (net.optimizer.average_keep == 0 || t < start || start > adoption || before >= adoption)
        return AverageAction::none;
    if (before < start) return AverageAction::start;
    return t >= adoption ? AverageAction::adopt : AverageAction::follow;
}

/// The share of the step that ends at `t` in a warm average. The average reaches back over about a tenth of
/// the run so far, so it is never weighed down by the untrained weights, until the cfg's limit takes over.
double warm_average_rate(const OptimizerRule& rule, const RunSchedule& run, int t) {
    constexpr double kParts = 10;
    const int earlier = std::max(0, t - run.replicas + 1 - run.average_from);
    const double rate = std::max(kParts / (kParts + earlier), 1 - double{rule.average_keep});
    return 1 - std::pow(1 - rate, run.replicas);
}

int steps_until(const RunSchedule& run, int iteration) {
    return run.steps_at_origin + (iteration - run.origin) / run.replicas;
}

float bias_correction(float beta, int steps) {
    return static_cast<float>(1 / (1 - std::pow(beta, steps)));
}

/// Adam's moments of a thawed backbone start empty, so they count their own steps. Its first steps would move
/// every weight by the whole rate, so they also get a burn-in of their own.
void add_frozen_start(const NetSettings& net, const RunSchedule& run, StepValues& values) {
    values.backbone_frozen = run.thawed_at < 0 || values.iteration <= run.thawed_at;
    if (values.backbone_frozen) return;
    const int steps = std::max(1, steps_until(run, values.iteration) - run.steps_at_thaw);
    const int burn_in = std::max(1, stretched_burn_in(net.schedule, run.replicas));
    const float eased = std::min(1.F, static_cast<float>(values.iteration - run.thawed_at) / burn_in);
    values.late_correction1 = eased * bias_correction(net.optimizer.beta1, steps);
    values.late_correction2 = bias_correction(net.optimizer.beta2, steps);
}

}  // namespace

ScheduleSettings with_length(ScheduleSettings schedule, int max_batches) {
    const double factor = static_cast<double>(max_batches) / schedule.max_batches;
    const auto scaled = [&](int iterations) {
        return static_cast<int>(std::clamp<double>(std::round(iterations * factor), INT_MIN, INT_MAX));
    };
    schedule.max_batches = max_batches;
    // A longer run is no more fragile at its start.
    schedule.burn_in = std::min(schedule.burn_in, scaled(schedule.burn_in));
    for (int& step : schedule.steps) step = scaled(step);
    schedule.step = std::max(1, scaled(schedule.step));
    schedule.sgdr_cycle = std::max(1, scaled(schedule.sgdr_cycle));
    const double gamma = schedule.gamma;
    schedule.gamma =
        static_cast<float>(schedule.policy == Policy::exp ? std::pow(gamma, 1 / factor) : gamma / factor);
    return schedule;
}

RateScaling settled(RateScaling scaling, const OptimizerRule& rule) {
    if (scaling != RateScaling::automatic) return scaling;
    // Adam divides by the gradient's noise, so its steps already grow with the root of the batch.
    return rule.decoupled ? RateScaling::sqrt : RateScaling::linear;
}

float learning_rate(const ScheduleSettings& schedule, int iteration, uint64_t seed) {
    return static_cast<float>(scheduled_rate(schedule, iteration, seed));
}

float rate_scale_for(RateScaling scaling, int replicas) {
    const auto count = static_cast<float>(replicas);
    return scaling == RateScaling::none ? 1 : scaling == RateScaling::sqrt ? std::sqrt(count) : count;
}

RunSchedule RunSchedule::continued(const NetSettings& net, int iteration, int new_replicas,
                                   float new_scale) const {
    if (new_replicas == replicas && new_scale == scale) return *this;
    RunSchedule next = *this;
    next.replicas = new_replicas;
    next.origin = iteration;
    next.steps_at_origin += (iteration - origin) / replicas;
    const float share =
        iteration >= std::max(net.schedule.burn_in, 1) ? stretched_share(net.schedule, *this, iteration) : 1;
    next.first_scale = std::min(scale_at(net, iteration) * share, new_scale);
    next.scale = new_scale;
    return next;
}

RunSchedule RunSchedule::restarted(int iteration) const {
    RunSchedule next = *this;
    next.origin = iteration;
    next.steps_at_origin = next.steps_at_thaw = 0;
    next.first_scale = 1;
    next.average_from = iteration + 1;
    return next;
}

void RunSchedule::thaw_if_due(const NetSettings& net, int iteration) {
    // The state that a run returns to may know of a thaw that lay ahead of it.
    if (net.fine_tune.frozen_start == 0 || (thawed_at >= 0 && thawed_at < iteration)) return;
    const bool due = iteration >= std::llround(double{net.fine_tune.frozen_start} * net.schedule.max_batches);
    thawed_at = due ? iteration : -1;
    steps_at_thaw = due ? steps_until(*this, iteration) : 0;
}

float RunSchedule::scale_at(const NetSettings& net, int iteration) const {
    constexpr double kFewestSteps = 50;
    const double length =
        std::max<double>(stretched_burn_in(net.schedule, replicas), kFewestSteps * replicas);
    return std::lerp(first_scale, scale, static_cast<float>(std::min(1.0, (iteration - origin) / length)));
}

StepValues RunSchedule::values(const NetSettings& net, int iteration, int replica) const {
    const int before = iteration - replicas;
    // Counting from an empty state keeps Adam's first steps after a plain resume from being several times too
    // long.
    const int steps = steps_until(*this, iteration);
    const float share = stretched_share(net.schedule, *this, iteration);
    int at = share < 1 ? std::max(iteration, net.schedule.burn_in) : iteration;
    // The last step of several replicas can pass max_batches, and must not begin a new cycle.
    if (net.schedule.policy == Policy::sgdr && before < net.schedule.max_batches)
        at = std::min(at, net.schedule.max_batches);
    const float rate = learning_rate(net.schedule, at, seed);
    StepValues values{
        .dropout_key = Random(seed, Purpose::dropout, {static_cast<uint64_t>(before) + replica + 1}).bits(),
        .iteration = iteration,
        .learning_rate = rate * share * scale_at(net, iteration) * caution,
        .adam_correction1 = bias_correction(net.optimizer.beta1, steps),
        .adam_correction2 = bias_correction(net.optimizer.beta2, steps),
        .average = average_action(net, before, iteration, average_from)};
    if (net.optimizer.warm_average) {
        // The statistics cover the same steps as the weights that they will be used with.
        const double taken = warm_average_rate(net.optimizer, *this, iteration);
        values.average = AverageAction::follow;
        values.average_rate = static_cast<float>(taken);
        values.rolling_rate = static_cast<float>(1 - std::pow(1 - taken, 1.0 / net.subdivisions));
    }
    if (net.fine_tune.frozen_start > 0) add_frozen_start(net, *this, values);
    return values;
}

}  // namespace stoker
