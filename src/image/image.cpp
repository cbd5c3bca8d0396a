#include "stoker/image/image.h"

#include <algorithm>

#include "stoker/image/transform.h"

namespace stoker {

Rect Rect::within(const Rect& other) const {
    const int left = std::max(x, other.x);
    const int top = std::max(y, other.y);
    const int right = std::min(x + width, other.x + other.width);
    const int bottom = std::min(y + height, other.y + other.height);
    return {left, top, std::max(0, right - left), std::max(0, bottom - top)};
}

Image::Image(ImageView copied) {
    copy_pixels(copied, reshape(copied.size(), copied.channels));
}

MutableImageView Image::reshape(Size size, int channels) {
    const size_t needed = static_cast<size_t>(size.width) * size.height * channels;
    if (!pixels_ || needed > capacity_) {
        pixels_.reset();
        pixels_ = std::make_unique_for_overwrite<uint8_t[]>(needed);
        capacity_ = needed;
    }
    size_ = size;
    channels_ = channels;
    return mutable_view();
}

}  // namespace stoker
