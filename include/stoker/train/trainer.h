#pragma once

#include <optional>

#include "stoker/backend/backend.h"
#include "stoker/data/image_cache.h"
#include "stoker/eval/map.h"

namespace stoker {

/// The command line of `detector train`.
struct TrainOptions {
    Path data, cfg;
    Path weights;  ///< Empty to start from scratch.
    Path backup;   ///< Empty for the .data file's.
    bool clear = false;
    DataType type = DataType::f32;
    uint64_t seed = 0;
    std::optional<int> stop_at;
    bool strict_memory = false;

    bool map = false;
    float map_epochs = 4;
    MapOptions map_options;

    int loader_threads = 0;
    CacheOptions cache;
    bool show_images = false;
    bool verbose = false;
};

enum class TrainOutcome { finished, interrupted };

/// Checks all input, then trains, reporting as Darknet does.
TrainOutcome train(Backend& backend, const TrainOptions& options);

}  // namespace stoker
