#pragma once

#include <functional>
#include <optional>

#include "stoker/detect/detector.h"
#include "stoker/eval/coco.h"
#include "stoker/eval/evaluator.h"
#include "stoker/eval/mistakes.h"

namespace stoker {

struct ScoringOptions {
    MapOptions map;
    bool with_coco = false, with_mistakes = false;
    CacheOptions cache{};    ///< Its budget is not used, as each image is read once.
    int threads = 0;         ///< For decoding and NMS; 0 is every usable core.
    int loader_threads = 0;  ///< 0 is automatic.
    /// Called with the number of images done. It may throw to abandon the pass.
    std::function<void(size_t)> on_progress{};
};

struct Scores {
    MapAccumulator matches;  ///< Its result() is the mAP.
    std::optional<CocoResult> coco;
    Mistakes mistakes;  ///< Empty unless they were asked for.
};

/// What `detector map` measures, in tiles if the detector works in tiles.
Scores score_detector(Detector& detector, const ValidationSet& set, const ScoringOptions& options = {});

}  // namespace stoker
