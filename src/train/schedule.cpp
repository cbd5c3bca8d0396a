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

/// The average runs from half-way until 1,000 iterations before the end, and then replaces the weights.
AverageAction average_action(const NetSettings& net, int t, int first_iteration) {
    const int start = std::max(net.schedule.max_batches / 2, first_iteration);
    const int adoption = net.schedule.max_batches - 1000;
    if (net.optimizer.average_keep == 0 || t < start || t > adoption) return AverageAction::none;
    if (t == start) return AverageAction::start;
    return t == adoption ? AverageAction::adopt : AverageAction::follow;
}

}  // namespace

float learning_rate(const ScheduleSettings& schedule, int iteration, uint64_t seed) {
    return static_cast<float>(scheduled_rate(schedule, iteration, seed));
}

StepValues step_values(const NetSettings& net, int iteration, int first_iteration, uint64_t seed) {
    // Counting from the resume keeps Adam's first steps from being several times too long.
    const auto correction = [&](float beta) {
        return static_cast<float>(1 / (1 - std::pow(beta, iteration - first_iteration + 1)));
    };
    return {.dropout_key = Random(seed, Purpose::dropout, {static_cast<uint64_t>(iteration)}).bits(),
            .iteration = iteration,
            .learning_rate = learning_rate(net.schedule, iteration, seed),
            .adam_correction1 = correction(net.optimizer.beta1),
            .adam_correction2 = correction(net.optimizer.beta2),
            .average = average_action(net, iteration, first_iteration)};
}

}  // namespace stoker
