#pragma once

#include <functional>
#include <optional>

#include "stoker/config/data_file.h"
#include "stoker/eval/map.h"
#include "stoker/eval/pass.h"

namespace stoker {

struct ValidationSet {
    Dataset images;
    /// A list parallel to `images`, whose labels are objects that need not be found.
    std::optional<Dataset> difficult;

    /// Reads the `valid` and `difficult` lists. It is usable only if no error was added.
    static ValidationSet load(const DataFile& data, const Model& model, Diagnostics& diagnostics);

    ImageLabels labels(size_t image) const;
};

struct EvaluationOptions {
    MapOptions map;
    int threads = 0;         ///< For decoding and NMS; 0 is every usable core.
    int loader_threads = 0;  ///< 0 is automatic.
    /// Called after each batch with the number of images done. It may throw to abandon the pass.
    std::function<void(size_t)> on_progress;
    bool with_loss = false;  ///< Fills MapResult::loss.
    /// Takes other measurements in the same pass. It is called as run_pass() calls its `inspect`, and may
    /// detect down to the threshold of kResultsRule.
    std::function<FollowUp(const ImageOutput&, const Detections&)> inspect;
};

/// One pass over the set with the predictor's current parameters. The objects of an image that cannot be
/// decoded count as missed. format_map_report() prints the result.
MapResult evaluate(Predictor& predictor, const ValidationSet& set, ImageCache& cache,
                   const EvaluationOptions& options = {});

/// One share of evaluate(). Threads may do theirs at once, each with its own predictor. If those are alike,
/// in their batch too, the merged shares give exactly evaluate()'s result.
MapAccumulator evaluate_share(Predictor& predictor, const ValidationSet& set, ImageCache& cache, Share share,
                              const EvaluationOptions& options = {});

}  // namespace stoker
