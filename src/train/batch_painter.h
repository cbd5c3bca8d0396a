#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "stoker/train/device_loader.h"
#include "train/batch_decoder.h"

namespace stoker {

/// One device's part of the loader. All its work is on the transfer queue, beside the steps before, and so is
/// in order: only the painted pixels need a buffer for each step in flight.
class BatchPainter {
public:
    /// The host has `threads` for this device. What it allocates as it goes leaves `kept_bytes` free.
    BatchPainter(Backend& backend, DeviceFeed& feed, int shard, ImageCache& cache,
                 const LoaderOptions& options, double threads, size_t kept_bytes);

    /// What it allocates on the device at once, and what it may add if the images do not all fit there.
    static size_t bytes_needed(const Backend& backend, const LoaderOptions& options);
    static size_t bytes_for_overflow(const LoaderOptions& options);

    /// See DeviceLoader.
    PaintedBatch paint(const Batch& batch);
    void download(const Batch& batch, const PaintedBatch& painted);
    const DeviceLoaderStats& stats() const { return stats_; }

private:
    /// It is free again when its step has been collected.
    struct Step {
        std::vector<ResidentImages::Arrival> arrivals;
        Buffer pixels;
    };

    /// Empty unless the device has that much, and `more` besides.
    Buffer allocate_if_free(size_t bytes, size_t more = 0);
    void grow_resident();
    void upload_host_samples(const Batch& batch, uint8_t* pixels);
    void pin_staging(PlannedBatch& planned);
    void make_room_for_overflow(PlannedBatch& planned);
    void choose_decoder(std::span<const FileToDecode> specimens);
    void decode(std::span<const FileToDecode> files);
    void decode_on_host(const FileToDecode& file);

    Backend& backend_;
    DeviceFeed& feed_;
    ResidentImages& resident_;
    ImageCache& cache_;
    size_t batch_bytes_, file_bytes_, staged_bytes_, overflow_bytes_, kept_bytes_;
    double threads_;
    std::vector<Step> steps_;
    size_t painted_ = 0;
    std::vector<Buffer> slabs_;
    Buffer plans_, noise_, staged_, decoded_;
    std::unique_ptr<Event> uploaded_;
    bool chose_decoder_ = false, may_pin_ = true;
    std::unique_ptr<BatchDecoder> decoder_;
    DeviceLoaderStats stats_;
};

}  // namespace stoker
