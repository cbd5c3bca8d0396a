#pragma once

#include "train/job.h"

namespace stoker {

/// What a run starts from.
struct Start {
    RunState run;
    Parameters parameters;
    /// Empty, or one for each of this process's replicas.
    std::vector<OptimizerState> optimizers;
};

/// The weights that a run will read; empty if it starts from scratch.
Path starting_weights(const Job& job, const TrainOptions& options);

/// Rank 0 reads the weights and their state, and hands them to the others. Nothing if -resume finds that the
/// run is over.
std::optional<Start> load_start(const Job& job, const Machines& machines, const TrainOptions& options);

}  // namespace stoker
