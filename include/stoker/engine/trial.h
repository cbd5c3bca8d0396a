#pragma once

#include <functional>
#include <span>

#include "stoker/engine/replica.h"

// A short training run that needs no files and is the same on every back end, so that two can be compared.

namespace stoker {

/// A tiny detector with the common kinds of layer, for inputs of 32x32.
constexpr int kTrialSize = 32;
std::string_view trial_cfg();

struct Trial {
    std::vector<StepResult> steps;
    Parameters start, midway, end;
};

/// Sees each step, and may change it, before it is submitted.
using TrialHook = std::function<void(StepInput& input, std::span<Truth> truths)>;

/// Trains on drawn boxes, one step for each of `sizes`, which are multiples of 8. The rate changes, and is
/// low enough that rounding errors do not grow.
Trial run_trial(Backend& backend, DataType type, std::span<const int> sizes, const TrialHook& hook = {});

/// How a trial in `type` strays from one in FP32, beyond what rounding explains; empty if it does not.
std::string compare_trials(const Trial& found, const Trial& expected, DataType type);

}  // namespace stoker
