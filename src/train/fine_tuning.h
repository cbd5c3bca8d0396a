#pragma once

#include <optional>
#include <string>
#include <vector>

#include "stoker/model/refit.h"
#include "stoker/train/saved_names.h"
#include "train/job.h"

namespace stoker {

/// How the weights of a detector for other classes become a run's start.
struct FineTuning {
    HeadSizes saved;
    SavedNames names;
    std::vector<int> saved_classes;  ///< For each of the job's classes, its number in the file, or -1.
};

/// Nothing if WEIGHTS can be read as they are, or not at all.
std::optional<FineTuning> plan_fine_tuning(const Job& job, const TrainOptions& options);

/// Says what it has kept. The rows that start afresh keep what `parameters` holds.
void load_for_fine_tuning(const FineTuning& plan, const Job& job, const Path& weights,
                          Parameters& parameters);

}  // namespace stoker
