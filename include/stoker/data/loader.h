#pragma once

#include <functional>
#include <memory>

#include "stoker/base/buffer.h"
#include "stoker/data/dataset.h"
#include "stoker/data/image_cache.h"
#include "stoker/data/input_size.h"

namespace stoker {

class DeviceFeed;
class PlannedBatch;

/// Where training samples are painted.
enum class LoaderDevice { automatic, cpu, cuda };

struct LoaderOptions {
    AugmentSettings augment;
    int width = 0, height = 0, channels = 3;  ///< The cfg's.
    int batch_images = 0;                     ///< For one iteration of one replica.
    uint64_t seed = 0;
    int64_t first_iteration = 0;  ///< The iterations that are finished already.
    int64_t max_batches = 0;      ///< Shapes the multi-scale schedule. The loader itself never ends.
    int threads = 0;              ///< 0 is automatic.
    /// A step of a run with `shard_count` replicas is that many iterations, one for each. This loader feeds
    /// `local_shards` of them, from `shard_index` on.
    int shard_index = 0, shard_count = 1, local_shards = 1;
    int cores = 0;         ///< Those that automatic threads may count on; 0 is all.
    int held_batches = 1;  ///< How many batches a consumer may hold at once: 1 on a CPU, 3 on a GPU.
    std::function<Buffer(size_t)> allocate = allocate_host_buffer;
    DeviceFeed* feed = nullptr;  ///< With this, the loader only plans, and leaves the painting to devices.

    SizeSchedule sizes() const { return {{width, height}, augment, seed, max_batches}; }
};

/// Everything lies in memory from LoaderOptions::allocate.
struct Batch {
    int64_t iteration = 0;  ///< The iterations finished before its step.
    int width = 0, height = 0, channels = 0, images = 0, max_boxes = 0;
    const uint8_t* pixels = nullptr;        ///< [images][height][width][channels]
    const Truth* truths = nullptr;          ///< [images][max_boxes]; the unused ones are zero.
    const int32_t* truth_counts = nullptr;  ///< [images]
    double waited_seconds = 0;
    PlannedBatch* planned = nullptr;  ///< With this, there are no pixels until a device has painted them.

    size_t image_bytes() const { return static_cast<size_t>(width) * height * channels; }
    ImageView image(int index) const {
        return ImageView::dense(pixels + index * image_bytes(), {width, height}, channels);
    }
    std::span<const Truth> truths_of(int index) const {
        return {truths + static_cast<ptrdiff_t>(index) * max_boxes, static_cast<size_t>(truth_counts[index])};
    }
};

class Loader;

/// Holds a batch, and hands its memory back to the loader at its end. It must not outlive the loader.
class BatchLease {
public:
    BatchLease() = default;

    explicit operator bool() const { return loader_ != nullptr; }
    const Batch& operator*() const { return batch_; }
    const Batch* operator->() const { return &batch_; }
    void release() { loader_.reset(); }

private:
    friend class Loader;
    struct HandBack {
        int shard;
        int64_t step;
        void operator()(Loader* loader) const;
    };

    BatchLease(Loader* loader, HandBack place, const Batch& batch) : loader_(loader, place), batch_(batch) {}

    std::unique_ptr<Loader, HandBack> loader_;
    Batch batch_;
};

/// Totals since the loader was made.
struct LoaderStats {
    int threads = 0;
    bool automatic_threads = false;
    bool feeds_device = false;  ///< See LoaderOptions::feed.
    uint64_t ring_bytes = 0;
    uint64_t samples = 0;  ///< Finished, whether or not they were taken yet.
    uint64_t batches = 0;  ///< Taken.
    uint64_t dataset_images = 0;
    double waited_seconds = 0;  ///< The mean over the shards.
    StageSeconds seconds;
    CacheStats cache;
};

/// Augments training batches ahead of time, on threads that live as long as it does.
/// A sample depends only on the seed and on its place in the run.
class Loader {
public:
    /// Starts work at once. The data set and the cache must outlive the loader.
    Loader(const Dataset& dataset, ImageCache& cache, const LoaderOptions& options);
    ~Loader();

    /// Waits for the next batch of one of the local shards, each of which may have a thread of its own.
    /// Fewer than `held_batches` of its leases may be alive. No shard waits for another's consumer.
    BatchLease next(int shard = 0);

    /// Sets LoaderOptions::feed for the batches that are not begun yet. It must outlive the loader.
    void set_feed(DeviceFeed* feed);

    LoaderStats stats() const;

    /// What a loader with these options asks of `allocate`.
    static size_t ring_bytes(const LoaderOptions& options);

private:
    friend class BatchLease;
    class State;
    std::unique_ptr<State> state_;
};

}  // namespace stoker
