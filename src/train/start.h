#pragma once

#include "train/job.h"

namespace stoker {

/// What a run starts from.
struct Start {
    RunState run;
    Parameters parameters;
    /// Empty, or one for each of this process's replicas.
    std::vector<OptimizerState> optimizers;
    /// Whether the backup folder's `_last` is this run's.
    bool continues_last = false;
    /// `_prev`, to return to if training diverges. Empty if there is none.
    Parameters earlier_parameters;
    int32_t earlier_iteration = 0;
};

/// Rank 0 reads the weights and their state, and hands them to the others. Nothing if -resume finds that the
/// run is over.
std::optional<Start> load_start(const Job& job, const Machines& machines, const TrainOptions& options);

}  // namespace stoker
