#pragma once

#include <list>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "data/cache/stored_image.h"

namespace stoker {

/// Takes images until its budget is spent, and never lets one go, so what it hands out stays valid.
class MemoryCache {
public:
    /// Until allow_growth(), only `first_allowance` of the budget is used.
    MemoryCache(uint64_t budget, uint64_t first_allowance);

    /// Counts as a hit or a miss.
    std::optional<StoredImage> find(std::string_view file, const ImageRequest& request);
    /// Copies the image if there is room.
    void offer(std::string_view file, const ImageRequest& request, const StoredImage& image);
    /// It lacks the image, and has already had to refuse one.
    bool would_refuse(std::string_view file, const ImageRequest& request);

    /// Leaves at least so much of the budget to others from now on.
    void set_aside(uint64_t bytes);
    void allow_growth();
    CacheStats stats() const;

private:
    struct Entry {
        std::unique_ptr<char[]> memory;  ///< The image's bytes, then the file's name; null if shared.
        StoredImage image;
    };
    using Entries = std::unordered_map<std::string_view, Entry>;

    Entries& entries_for(const ImageRequest& request);
    bool share_unreduced(std::string_view file, const ImageRequest& request, const StoredImage& image);

    mutable std::mutex mutex_;
    std::list<std::pair<ImageRequest, Entries>> forms_;
    uint64_t allowance_, aside_ = 0;
    CacheStats stats_;
};

}  // namespace stoker
