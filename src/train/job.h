#pragma once

#include "stoker/eval/evaluator.h"
#include "stoker/train/trainer.h"

namespace stoker {

/// Everything that a training run reads from the user's files, checked.
struct Job {
    Model model;
    DataFile data;
    Dataset images;
    std::optional<ValidationSet> validation;
    std::vector<std::string> class_names;
    Path backup;
    Parameters parameters;
    int finished_iterations = 0;
};

/// Reports all the faults of a stage together: first of the cfg and .data files, then of what they name.
Job load_job(const TrainOptions& options);

}  // namespace stoker
