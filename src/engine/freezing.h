#pragma once

#include <compare>
#include <vector>

#include "stoker/model/program.h"

// What the keys that freeze layers come to: [net]'s for fine-tuning, and each layer's own (stopbackward,
// dont_update and the others).

namespace stoker {

/// How many layers, from the first, take no full part in a step.
struct Freezing {
    int folded = 0;          ///< These run as in inference, with their batch norm folded.
    int frozen = 0;          ///< These do not change at all.
    int first_backward = 0;  ///< These have no backward pass.

    auto operator<=>(const Freezing&) const = default;  // NOLINT(modernize-use-nullptr)
};

Freezing freezing_in(const Model& model, const StepValues& step);
/// The least that any step has.
Freezing lasting_freezing(const Model& model);

/// How many parameters, from the first, no update ever changes.
size_t fixed_parameters(const Model& model);

/// For one mini-batch.
ProgramOptions training_program(const Model& model, DataType type, const Freezing& freezing);

/// They cover the other trainable parameters in order, and count from the first of those.
std::vector<ParameterSegment> parameter_segments(const Model& model);

}  // namespace stoker
