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

/// Rank 0 reads the weights and their state, and hands them to the others. Nothing if -resume finds that the
/// run is over.
std::optional<Start> load_start(const Job& job, const Machines& machines, const TrainOptions& options);

}  // namespace stoker
