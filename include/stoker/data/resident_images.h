#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "stoker/data/image_cache.h"

namespace stoker {

/// An image of a data set, in one of the loader's levels of detail.
struct ImageKey {
    size_t image = 0;
    int form = 0;

    uint64_t number() const { return uint64_t{image} << 8 | static_cast<uint8_t>(form); }
};

/// The images that stay in one device's memory. Like the RAM cache it fills up, and then keeps what it has.
/// Any thread may look for images and offer them. The device's own thread adds the memory and does the
/// uploads.
class ResidentImages {
public:
    /// An image that has its place, and must be uploaded before the next batch is painted.
    struct Arrival {
        Image pixels;
        uint8_t* place = nullptr;
    };

    /// Memory comes in growing slabs, so that a small set leaves most of the budget unused.
    ResidentImages(uint64_t budget, size_t first_slab);

    /// The pixels are on the device. It counts as a hit or a miss.
    std::optional<SourceImage> find(ImageKey key);
    /// Keeps a copy if there is room, and then answers as find() does.
    std::optional<SourceImage> offer(ImageKey key, const SourceImage& image);
    /// For an image as large as any so far.
    bool has_room() const;
    /// An image has found no room, and no more memory will come.
    bool is_full() const;

    /// The size of the slab that it wants now; 0 for none.
    size_t wanted_bytes() const;
    void add_slab(std::span<uint8_t> slab);
    /// Lowers the budget to the slabs so far.
    void stop_growing();
    std::vector<Arrival> take_arrivals();

    CacheStats stats() const;

private:
    std::optional<SourceImage> kept(ImageKey key, const SourceImage& image);
    bool has_room_for(size_t bytes) const;
    uint8_t* take_room(size_t bytes);

    mutable std::mutex mutex_;
    std::unordered_map<uint64_t, SourceImage> images_;
    std::deque<std::span<uint8_t>> room_;  ///< What is left of the slabs.
    std::vector<Arrival> arrivals_;
    size_t first_slab_, largest_image_ = 0;
    uint64_t slab_bytes_ = 0;
    CacheStats stats_;
};

}  // namespace stoker
