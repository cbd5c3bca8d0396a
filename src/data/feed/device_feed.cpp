#include "stoker/data/device_feed.h"

#include "data/augment/painter.h"
#include "data/batch_ring.h"

namespace stoker {

std::optional<size_t> Allowance::claim(size_t wanted) {
    size_t offset = claimed_;
    do {
        if (wanted > bytes - offset) return std::nullopt;
    } while (!claimed_.compare_exchange_weak(offset, offset + wanted));
    return offset;
}

// A row of the sample crosses two tiles at most.
PlannedBatch::PlannedBatch(const LoaderOptions& options)
    : starts_of_sample(options.augment.gaussian_noise > 0 ? size_t{2} * options.sizes().largest().height : 0),
      images_(options.batch_images) {
    plans = options.allocate(starts_offset() + images_ * starts_of_sample * sizeof(uint16_t));
}

void PlannedBatch::clear() {
    files.clear();
    for (Allowance* room : {&staged_room, &file_room, &decoded_room}) room->reset();
}

DeviceFeed::DeviceFeed(const LoaderOptions& options, std::span<const uint64_t> budgets, bool decodes)
    : noise_(make_noise(options.augment, options.sizes().largest(), options.channels)) {
    constexpr size_t kBatchesOfFirstSlab = 8;
    for (const uint64_t budget : budgets) {
        resident_.emplace_back(budget, kBatchesOfFirstSlab * batch_pixel_bytes(options));
        // The host paints most samples of a run with blur, and so has to decode their images anyway.
        for (size_t slot = 0; slot < BatchRing::slots_for(options); ++slot)
            batches_.emplace_back(options).wants_specimens = decodes && options.augment.blur == 0;
    }
}

std::optional<SoundJpeg> DeviceFeed::sound_jpeg(ImageKey key) const {
    const std::lock_guard lock(mutex_);
    const auto found = sound_.find(key.number());
    return found == sound_.end() ? std::nullopt : found->second;
}

void DeviceFeed::note_sound(ImageKey key, const SoundJpeg& jpeg) {
    const std::lock_guard lock(mutex_);
    std::optional<SoundJpeg>& known = sound_.try_emplace(key.number(), jpeg).first->second;
    if (known) known = jpeg;
}

void DeviceFeed::leave_to_host(ImageKey key) {
    const std::lock_guard lock(mutex_);
    sound_[key.number()].reset();
}

size_t batch_pixel_bytes(const LoaderOptions& options) {
    const Size largest = options.sizes().largest();
    return static_cast<size_t>(options.batch_images) * largest.width * largest.height * options.channels;
}

}  // namespace stoker
