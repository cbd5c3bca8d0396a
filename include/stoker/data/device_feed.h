#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "stoker/data/loader.h"
#include "stoker/data/resident_images.h"
#include "stoker/image/baseline_jpeg.h"
#include "stoker/math/paint.h"

// What a loader's threads share with the threads of the devices that paint. The former write down addresses
// on a device, but only its own thread ever calls it.

namespace stoker {

/// A file that the host has decoded without a fault. Only such files are left to a device, whose decoder
/// would make up what a damaged one lacks.
struct SoundJpeg {
    BaselineJpeg header;
    size_t file_bytes = 0;
    Size stored;  ///< Reduced and upright.
    Colour mean{};
};

struct FileToDecode {
    ImageKey key;
    std::string_view name;
    ImageRequest request;
    SoundJpeg jpeg;
    std::string bytes;
    uint8_t* place = nullptr;  ///< On the device, for its reduced pixels.
};

/// Bytes that threads claim for one batch.
class Allowance {
public:
    size_t bytes = 0;

    /// The offset, or nothing if too few are left.
    std::optional<size_t> claim(size_t wanted);
    size_t claimed() const { return claimed_; }
    void reset() { claimed_ = 0; }

private:
    std::atomic<size_t> claimed_ = 0;
};

/// All that a device needs to paint one batch of a loader's ring. Its thread may change any of this while it
/// holds the batch.
class PlannedBatch {
public:
    explicit PlannedBatch(const LoaderOptions& options);

    /// Pinned: the samples, and then their noise's starts. A sample without tiles was painted by the host.
    Buffer plans;
    size_t starts_of_sample;

    /// Pinned: the parts that the batch shows of images which are not resident. Empty until that is needed.
    Buffer staged;
    Allowance staged_room;
    const uint8_t* staged_on_device = nullptr;

    std::vector<FileToDecode> files;
    Allowance file_room, decoded_room;
    uint8_t* decoded_on_device = nullptr;  ///< Null until a decoder has proved itself.
    /// Until then, `files` gets a few that the host has decoded too, to try one on.
    bool wants_specimens = false;
    std::mutex files_mutex;

    PaintSample* samples() const { return plans.data<PaintSample>(); }
    size_t starts_offset() const { return images_ * sizeof(PaintSample); }
    uint16_t* noise_starts() const { return reinterpret_cast<uint16_t*>(plans.data() + starts_offset()); }

    void clear();

private:
    size_t images_;
};

/// It may serve one loader after another, if their options differ only in where the run starts and ends.
class DeviceFeed {
public:
    /// There is a budget for the resident images of each local shard. With `decodes`, files may be left to
    /// devices.
    DeviceFeed(const LoaderOptions& options, std::span<const uint64_t> budgets, bool decodes);

    PlannedBatch& batch(size_t slot) { return batches_[slot]; }
    ResidentImages& resident(int shard) { return resident_[shard]; }
    const ResidentImages& resident(int shard) const { return resident_[shard]; }
    /// The table that PaintJob::noise wants a copy of.
    std::span<const uint8_t> noise() const { return noise_; }

    std::optional<SoundJpeg> sound_jpeg(ImageKey key) const;
    void note_sound(ImageKey key, const SoundJpeg& jpeg);
    /// For good, as a device has refused the file.
    void leave_to_host(ImageKey key);

private:
    std::deque<PlannedBatch> batches_;
    std::deque<ResidentImages> resident_;
    std::vector<uint8_t> noise_;
    mutable std::mutex mutex_;
    std::unordered_map<uint64_t, std::optional<SoundJpeg>> sound_;
};

/// The pixels of the largest batch.
size_t batch_pixel_bytes(const LoaderOptions& options);

}  // namespace stoker
