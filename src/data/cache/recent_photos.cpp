#include "data/cache/recent_photos.h"

#include <algorithm>

namespace stoker {

std::shared_ptr<RecentPhotos::Photo> RecentPhotos::find_or_add(std::string_view file,
                                                               const ImageRequest& request, size_t room) {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find_if(
        photos_, [&](const auto& photo) { return photo->file == file && photo->request == request; });
    if (found != photos_.end()) {
        photos_.splice(photos_.begin(), photos_, found);
        return photos_.front();
    }
    Photo& photo = *photos_.emplace_front(std::make_shared<Photo>());
    photo.file = file;
    photo.request = request;
    while (photos_.size() > room) photos_.pop_back();
    return photos_.front();
}

}  // namespace stoker
