#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "stoker/data/image_cache.h"

namespace stoker {

/// The photos that tiles are being cut from. It drops the one that has been unused for longest, which lives
/// on while a thread holds it.
class RecentPhotos {
public:
    /// So many take turns in training. With fewer in memory, every tile would cost a whole decoding.
    static constexpr size_t kInUse = 4;
    /// The others are for threads that lag behind.
    static constexpr size_t kMost = kInUse + 2;

    struct Photo {
        std::string file;
        ImageRequest request;
        std::mutex loading;  ///< Guards the rest, which never changes once it is loaded.
        bool loaded = false;
        std::optional<SourceImage> image;
        FetchSpace space;  ///< It holds the pixels, if the lasting cache does not.
    };

    /// Adds the photo, not yet loaded, if it is new. Then at most `room` are kept.
    std::shared_ptr<Photo> find_or_add(std::string_view file, const ImageRequest& request, size_t room);

private:
    std::mutex mutex_;
    std::list<std::shared_ptr<Photo>> photos_;  ///< The latest to be used comes first.
};

}  // namespace stoker
