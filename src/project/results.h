#pragma once

#include <optional>

#include "stoker/project/train_folder.h"

namespace stoker {

/// The lowest threshold whose F1 over all classes is nearly the best, as a missed object is harder to notice
/// than a false one, but not far below the highest such. Nothing if no threshold finds anything.
std::optional<float> choose_threshold(const MapAccumulator& matches, int classes);

struct ResultOptions {
    Path weights;                  ///< The checkpoint to take.
    bool keeps_threshold = false;  ///< If the cfg has one.
    int threads = 0;
};

/// Measures a checkpoint, and writes its threshold into the cfg, and the weights, the ONNX file and the
/// report beside it. `project` has its folder, .data file and cfg, and gets the rest.
void write_results(Backend& backend, const ResultOptions& options, const TrainOptions& training,
                   TrainedProject& project);

}  // namespace stoker
