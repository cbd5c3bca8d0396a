#pragma once

#include <functional>
#include <optional>

#include "stoker/config/data_file.h"
#include "stoker/data/dataset.h"
#include "stoker/data/image_cache.h"
#include "stoker/data/network_input.h"
#include "stoker/engine/predictor.h"
#include "stoker/eval/map.h"

namespace stoker {

struct ValidationSet {
    Dataset images;
    /// A list parallel to `images`, whose labels are objects that need not be found.
    std::optional<Dataset> difficult;

    /// Reads the `valid` and `difficult` lists. It is usable only if no error was added.
    static ValidationSet load(const DataFile& data, const Model& model, Diagnostics& diagnostics);
};

struct EvaluationOptions {
    MapOptions map;
    int threads = 0;         ///< For decoding and NMS; 0 is every usable core.
    int loader_threads = 0;  ///< 0 is automatic.
    /// Called after each batch with the number of images done. It may throw to abandon the pass.
    std::function<void(size_t)> on_progress;
};

/// How the cfg wants images prepared for inference.
InputFormat input_format(const Model& model);

/// One pass over the set with the predictor's current parameters. The objects of an image that cannot be
/// decoded count as missed. format_map_report() prints the result.
MapResult evaluate(Predictor& predictor, const ValidationSet& set, ImageCache& cache,
                   const EvaluationOptions& options = {});

}  // namespace stoker
