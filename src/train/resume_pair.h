#pragma once

#include <optional>

#include "stoker/model/model.h"
#include "train/state_file.h"

// A .weights file and the state file beside it are replaced as one. Both are first written as NAME.new.
// Renaming the weights commits the change, and the state follows. So wherever a kill falls, one of the state
// files matches the weights.

namespace stoker {

/// net_last.state for net_last.weights.
Path state_path_for(const Path& weights);

void write_pair(const Path& weights, const Model& model, const Parameters& parameters, const RunState& run,
                std::span<const OptimizerState> optimizers, const std::function<void()>& before_commit);

/// Finishes or undoes a write that was cut off.
void settle_pair(const Path& weights);

/// The state that goes with these weights. Warns if there is a state file that does not.
std::optional<SavedState> find_state(const Path& weights);

}  // namespace stoker
