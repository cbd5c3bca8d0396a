#include "stoker/data/resident_images.h"

#include <algorithm>
#include <utility>

#include "stoker/base/buffer.h"

namespace stoker {
namespace {

constexpr size_t kAlignment = 256, kLargestSlab = size_t{256} << 20;
/// An image that is too small to be reduced is the same in several forms, which then have it once.
constexpr int kUnreduced = 255;

}  // namespace

ResidentImages::ResidentImages(uint64_t budget, size_t first_slab)
    : first_slab_(std::min(first_slab, kLargestSlab)), stats_{.budget_bytes = budget} {}

std::optional<SourceImage> ResidentImages::find(ImageKey key) {
    const std::lock_guard lock(mutex_);
    const auto found = images_.find(key.number());
    ++(found == images_.end() ? stats_.misses : stats_.hits);
    return found == images_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<SourceImage> ResidentImages::offer(ImageKey key, const SourceImage& image) {
    const size_t bytes = round_up(image.pixels.row_bytes() * image.pixels.height, kAlignment);
    std::unique_lock lock(mutex_);
    largest_image_ = std::max(largest_image_, bytes);
    if (const auto same = kept(key, image)) return same;
    if (!has_room_for(bytes)) {
        if (slab_bytes_ == stats_.budget_bytes) ++stats_.refused;
        return std::nullopt;
    }
    lock.unlock();
    Image copy(image.pixels);
    lock.lock();

    // Another thread may have been quicker.
    if (const auto same = kept(key, image)) return same;
    if (!has_room_for(bytes)) return std::nullopt;
    uint8_t* place = take_room(bytes);
    const SourceImage resident{ImageView::dense(place, copy.size(), copy.channels()), image.original,
                               image.mean};
    arrivals_.push_back({std::move(copy), place});
    images_.emplace(key.number(), resident);
    if (resident.pixels.size() == resident.original)
        images_.emplace(ImageKey{key.image, kUnreduced}.number(), resident);
    ++stats_.images;
    stats_.used_bytes += bytes;
    return resident;
}

std::optional<SourceImage> ResidentImages::kept(ImageKey key, const SourceImage& image) {
    auto found = images_.find(key.number());
    if (found == images_.end() && image.pixels.size() == image.original)
        found = images_.find(ImageKey{key.image, kUnreduced}.number());
    if (found == images_.end()) return std::nullopt;
    return images_.try_emplace(key.number(), found->second).first->second;
}

bool ResidentImages::has_room_for(size_t bytes) const {
    return std::ranges::any_of(room_, [&](std::span<uint8_t> rest) { return rest.size() >= bytes; });
}

uint8_t* ResidentImages::take_room(size_t bytes) {
    while (room_.front().size() < bytes) room_.pop_front();
    return std::exchange(room_.front(), room_.front().subspan(bytes)).data();
}

bool ResidentImages::has_room() const {
    const std::lock_guard lock(mutex_);
    return has_room_for(std::max(largest_image_, kAlignment));
}

bool ResidentImages::is_full() const {
    const std::lock_guard lock(mutex_);
    return stats_.refused > 0;
}

size_t ResidentImages::wanted_bytes() const {
    const std::lock_guard lock(mutex_);
    const size_t slab =
        std::max(std::clamp<size_t>(slab_bytes_ / 4, first_slab_, kLargestSlab), 4 * largest_image_);
    size_t room = 0;
    for (const std::span<uint8_t> rest : room_) room += rest.size();
    return room >= slab ? 0 : std::min<uint64_t>(slab, stats_.budget_bytes - slab_bytes_);
}

void ResidentImages::add_slab(std::span<uint8_t> slab) {
    const std::lock_guard lock(mutex_);
    room_.push_back(slab);
    slab_bytes_ += slab.size();
}

void ResidentImages::stop_growing() {
    const std::lock_guard lock(mutex_);
    stats_.budget_bytes = slab_bytes_;
}

std::vector<ResidentImages::Arrival> ResidentImages::take_arrivals() {
    const std::lock_guard lock(mutex_);
    return std::exchange(arrivals_, {});
}

CacheStats ResidentImages::stats() const {
    const std::lock_guard lock(mutex_);
    return stats_;
}

}  // namespace stoker
