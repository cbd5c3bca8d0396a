#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>

namespace stoker {

struct Size {
    int width = 0, height = 0;

    bool operator==(const Size&) const = default;
    Size transposed() const { return {height, width}; }
};

/// In pixels.
struct Rect {
    int x = 0, y = 0, width = 0, height = 0;

    bool empty() const { return width <= 0 || height <= 0; }
    Size size() const { return {width, height}; }
    /// The part that lies inside `other`.
    Rect within(const Rect& other) const;
};

/// Red, green and blue. A grey image uses the first value.
using Colour = std::array<uint8_t, 3>;

/// Someone else's 8-bit interleaved pixels: RGB, or grey if there is one channel.
template <typename Byte>
struct BasicImageView {
    Byte* pixels = nullptr;
    int width = 0, height = 0, channels = 0;
    ptrdiff_t stride = 0;  ///< Bytes from one row to the next.

    static BasicImageView dense(Byte* pixels, Size size, int channels) {
        return {pixels, size.width, size.height, channels, static_cast<ptrdiff_t>(size.width) * channels};
    }

    Size size() const { return {width, height}; }
    Rect bounds() const { return {0, 0, width, height}; }
    size_t row_bytes() const { return static_cast<size_t>(width) * channels; }
    Byte* row(int y) const { return pixels + y * stride; }
    Byte* at(int x, int y) const { return row(y) + static_cast<ptrdiff_t>(x) * channels; }
    BasicImageView crop(const Rect& part) const {
        return {at(part.x, part.y), part.width, part.height, channels, stride};
    }

    template <typename Other>
    requires(std::is_same_v<Other, const Byte> && !std::is_const_v<Byte>) operator BasicImageView<Other>()
        const {
        return {pixels, width, height, channels, stride};
    }
};

using ImageView = BasicImageView<const uint8_t>;
using MutableImageView = BasicImageView<uint8_t>;

/// Owns dense pixels, which start out undefined.
class Image {
public:
    Image() = default;
    Image(Size size, int channels) { reshape(size, channels); }
    explicit Image(ImageView copied);

    /// Allocates only to grow, so one Image can serve as working space for a whole run.
    MutableImageView reshape(Size size, int channels);

    Size size() const { return size_; }
    int width() const { return size_.width; }
    int height() const { return size_.height; }
    int channels() const { return channels_; }
    size_t bytes() const { return static_cast<size_t>(size_.width) * size_.height * channels_; }
    ImageView view() const { return ImageView::dense(pixels_.get(), size_, channels_); }
    MutableImageView mutable_view() { return MutableImageView::dense(pixels_.get(), size_, channels_); }

private:
    std::unique_ptr<uint8_t[]> pixels_;
    size_t capacity_ = 0;
    Size size_;
    int channels_ = 0;
};

}  // namespace stoker
