#pragma once

#include "stoker/eval/evaluator.h"
#include "stoker/train/trainer.h"
#include "train/checkpoints.h"

namespace stoker {

/// What every process of a run reads from the user's files, checked.
struct Job {
    Model model;
    uint64_t cfg_checksum = 0;
    std::string net_keys;  ///< As key=value, with blanks between them.
    DataFile data;
    Dataset images;
    std::optional<ValidationSet> validation;
    std::vector<std::string> class_names;
    CheckpointPlan checkpoints;
    std::unique_ptr<FileLock> lock;  ///< Rank 0 has it.
    size_t warnings = 0;             ///< About the input.
};

/// Whether -resume has a checkpoint to go on from.
bool resumes_last(const Job& job, const TrainOptions& options);

/// The data set's names, which training alone does not need. They may be none, or of another number.
std::vector<std::string> known_class_names(const Job& job);

/// Reports all the faults of a stage together: first of the cfg and .data files, then of what they name.
/// Then the ranks make sure that they have read the same.
Job load_job(const Machines& machines, const TrainOptions& options);

}  // namespace stoker
