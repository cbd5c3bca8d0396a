#pragma once

#include <functional>
#include <optional>

#include "stoker/base/diagnostics.h"
#include "stoker/data/image_cache.h"
#include "stoker/eval/map.h"
#include "stoker/train/replica_group.h"
#include "stoker/train/schedule.h"

namespace stoker {

/// Where a run stands.
struct TrainProgress {
    int iteration = 0, last_iteration = 0;  ///< The last moves, if the run is fitted to a time.
    float loss = 0, average_loss = 0, learning_rate = 0;
    std::optional<double> seconds_left;
    std::optional<double> map;  ///< Of the latest check.
};

/// `detector train` has a flag for most of these.
struct TrainOptions {
    Path data, cfg;
    Path weights;  ///< Empty to start from scratch.
    /// The classes of `weights`, as a .names or .data file. Empty to look beside them.
    Path weights_names;
    Path backup;  ///< Empty for the .data file's.
    /// Gets the charts, metrics.jsonl, the lists of bad files, the pictures of `show_images` and the record
    /// of outputs. Without it, a run writes nothing but its checkpoints.
    Path output_folder;
    bool clear = false;
    /// Goes on from the backup folder's last checkpoint if there is one, whatever `weights` and `clear` say.
    bool resume = false;
    bool strict = false;  ///< Any finding in the input is an error.
    bool skip_unlabelled = false;
    /// The topics of the warnings that the user has just seen. They count, but are not shown again.
    Topics warned_of;
    DataType type = DataType::f32;
    std::optional<uint64_t> seed;  ///< Without it, a saved state's or a random one.
    std::optional<int> stop_at, save_weights;
    bool strict_memory = false;

    SyncOptions sync;
    RateScaling rate_scaling = RateScaling::automatic;

    bool map = false;
    float map_epochs = 4;
    MapOptions map_options;

    int loader_threads = 0;
    LoaderDevice loader_device = LoaderDevice::automatic;
    std::optional<uint64_t> device_cache_bytes;  ///< -gpu_cache_mb
    CacheOptions cache;
    bool show_images = false;
    bool verbose = false;
    std::optional<int> chart_port;  ///< The server's library has the whole process ignore SIGPIPE.
    std::string chart_address = "127.0.0.1";

    /// Ends the run after so many mAP checks in a row without a gain. It needs `map`.
    std::optional<int> patience;
    /// The run's length, in place of max_batches.
    std::optional<double> seconds;

    /// Asks the run to save and return, after the round that it is in. One rank may ask for all.
    StopToken stop;
    // Both are called on train()'s own thread. What they throw ends the run without a checkpoint.
    std::function<void()> on_start;  ///< Once all is checked and ready, before the first step.
    std::function<void(const TrainProgress&)> on_progress;  ///< After each step.
};

struct TrainResult {
    bool interrupted = false;
    /// The `_final` weights, or `_last` if the run stopped before its end. Empty if it kept no step.
    Path weights;
};

/// Checks all input, then trains, with Darknet's lines as its messages. Every process of the run calls it.
TrainResult train(const Machines& machines, const TrainOptions& options);

}  // namespace stoker
