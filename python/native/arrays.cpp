#include "arrays.h"

#include <cstdlib>
#include <optional>

namespace stoker::python {
namespace {

std::optional<Pixels> in_place(const ByteArray& array) {
    const bool reversed = array.channels == 3 && array.channel_stride == -1;  // frame[..., ::-1]
    const uint8_t* const lowest = reversed ? array.first - 2 : array.first;
    if (array.channels > 1 && array.channel_stride != 1 && !reversed) return std::nullopt;
    // Three channels of four, as in frame[..., :3], pass for all four. In an aligned word the last is
    // readable.
    const bool padded = array.channels == 3 && array.pixel_stride == 4 && array.row_stride % 4 == 0 &&
                        reinterpret_cast<uintptr_t>(lowest) % 4 == 0;
    const ImageView view{lowest, array.size.width, array.size.height, padded ? 4 : array.channels,
                         array.row_stride};
    if (array.pixel_stride != view.channels || static_cast<size_t>(std::abs(view.stride)) < view.row_bytes())
        return std::nullopt;
    return Pixels(view, reversed ? ChannelOrder::bgr : ChannelOrder::rgb);
}

}  // namespace

Pixels pixels_of(const ByteArray& array, Image& room) {
    if (const std::optional<Pixels> pixels = in_place(array)) return *pixels;
    uint8_t* target = room.reshape(array.size, array.channels).pixels;
    const auto [first, size, channels, row_stride, pixel_stride, channel_stride] = array;
    for (int y = 0; y < size.height; ++y) {
        for (int x = 0; x < size.width; ++x) {
            const uint8_t* const pixel = first + y * row_stride + x * pixel_stride;
            for (int c = 0; c < channels; ++c) *target++ = pixel[c * channel_stride];
        }
    }
    return room.view();
}

}  // namespace stoker::python
