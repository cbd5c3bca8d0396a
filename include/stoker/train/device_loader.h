#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "stoker/backend/device_painter.h"
#include "stoker/data/loader.h"

namespace stoker {

class BatchPainter;

struct PaintedBatch {
    const uint8_t* pixels =
        nullptr;                ///< As StepInput::pixels_on_device wants them. Null if the host painted.
    double decode_seconds = 0;  ///< That the caller has waited for the device's decoder.
};

/// Totals over a process's devices.
struct DeviceLoaderStats {
    CacheStats resident;
    uint64_t samples = 0, host_samples = 0;
    uint64_t decoded = 0, refused = 0;  ///< Files that were left to the devices.
    /// Neither is set until a file has found no place in any cache.
    std::optional<JpegEngine> decoder;
    std::string why_no_decoder;

    /// "292 images, 269 MB of 60 GB, 98% hits", and what else is not 0.
    std::string text() const;
};

/// Judges when `-loader_device auto` should leave the host.
class WaitWatch {
public:
    /// A GPU that waits more than this cannot be 95% busy.
    static constexpr double kTolerableShare = 0.04;
    static constexpr double kStretchSeconds = 0.5;

    /// Takes the times of one round. Returns the share of waiting at the end of a stretch that had too much.
    std::optional<double> observe(double seconds, double waited_seconds);

private:
    double seconds_ = 0, waited_seconds_ = 0;
    bool started_ = false;
};

/// The loader's part on the devices of one process. It does nothing until it is started.
class DeviceLoader {
public:
    /// Calls work(shard) for each device, on a thread that may use it.
    using Each = std::function<void(const std::function<void(int)>& work)>;

    /// `reserved_bytes` of what is free on each device now are for the network. The rest is as in
    /// GroupOptions.
    DeviceLoader(std::span<Backend* const> backends, const Dataset& dataset, ImageCache& cache,
                 LoaderOptions options, size_t reserved_bytes, std::optional<uint64_t> cache_bytes);
    ~DeviceLoader();

    /// Why `wish` cannot lead to these devices; empty if it can.
    static std::string why_not(std::span<Backend* const> backends, LoaderDevice wish);
    /// What the images may take of the memory that the network leaves.
    static uint64_t automatic_budget(const Backend& backend, const LoaderOptions& options,
                                     size_t spare_bytes);

    /// Proves the painters and sets them up. Returns why not, if one is wrong or lacks the memory. Unless it
    /// is `forced`, each must also beat the host's threads.
    std::string start(bool forced, const Each& each);
    /// For LoaderOptions::feed. Null until it has started.
    DeviceFeed* feed() const { return feed_.get(); }

    /// Queues the painting of a batch, if it is planned. Its pixels last as long as a step in flight does,
    /// and the batch must be held for that long.
    PaintedBatch paint(int shard, const Batch& batch);
    /// Waits for the painted pixels, and puts them into the batch.
    void download(int shard, const Batch& batch, const PaintedBatch& painted);

    /// Not while a batch is being painted.
    DeviceLoaderStats stats() const;

private:
    std::string prove(int shard, bool forced);

    std::span<Backend* const> backends_;
    const Dataset& dataset_;
    ImageCache& cache_;
    LoaderOptions options_;
    std::optional<uint64_t> cache_bytes_;
    std::vector<size_t> spare_bytes_;
    double threads_;  ///< The host's, for each device.
    std::unique_ptr<DeviceFeed> feed_;
    std::vector<std::unique_ptr<BatchPainter>> painters_;
};

}  // namespace stoker
