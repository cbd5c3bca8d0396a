#include "stoker/image/transform.h"

#include <algorithm>
#include <cstring>

namespace stoker {
namespace {

/// Fills `target` from a walk over the source with any steps. Blocks keep a transposition in the cache.
template <int kChannels>
void gather(const uint8_t* origin, ptrdiff_t step_x, ptrdiff_t step_y, MutableImageView target) {
    constexpr int kBlock = 64;
    for (int left = 0; left < target.width; left += kBlock) {
        const int count = std::min(kBlock, target.width - left);
        for (int y = 0; y < target.height; ++y) {
            const uint8_t* from = origin + y * step_y + left * step_x;
            uint8_t* to = target.at(left, y);
            for (ptrdiff_t x = 0; x < count; ++x)
                std::memcpy(to + x * kChannels, from + x * step_x, kChannels);
        }
    }
}

}  // namespace

void copy_pixels(ImageView source, MutableImageView target) {
    for (int y = 0; y < source.height; ++y) std::memcpy(target.row(y), source.row(y), source.row_bytes());
}

void orient(ImageView source, Orientation orientation, MutableImageView target) {
    if (!orientation.transpose && !orientation.flip_x) {
        copy_pixels(orientation.flip_y ? upside_down(source) : source, target);
        return;
    }
    ptrdiff_t step_x = orientation.transpose ? source.stride : source.channels;
    ptrdiff_t step_y = orientation.transpose ? source.channels : source.stride;
    const uint8_t* origin = source.pixels;
    if (orientation.flip_x) {
        origin += (target.width - 1) * step_x;
        step_x = -step_x;
    }
    if (orientation.flip_y) {
        origin += (target.height - 1) * step_y;
        step_y = -step_y;
    }
    (source.channels == 3 ? gather<3> : gather<1>)(origin, step_x, step_y, target);
}

void to_grey(ImageView source, MutableImageView target) {
    for (int y = 0; y < source.height; ++y) {
        const uint8_t* pixel = source.row(y);
        for (int x = 0; x < source.width; ++x, pixel += 3)
            target.row(y)[x] =
                static_cast<uint8_t>((299 * pixel[0] + 587 * pixel[1] + 114 * pixel[2] + 500) / 1000);
    }
}

Colour mean_colour(ImageView image) {
    // A run of whole pixels that is also whole vectors lets the compiler add without sorting the channels.
    constexpr size_t kRun = 48;
    const size_t bytes = image.row_bytes();
    std::array<uint64_t, 3> sums{};
    for (int y = 0; y < image.height; ++y) {
        const uint8_t* row = image.row(y);
        std::array<uint32_t, kRun> lanes{};
        size_t done = 0;
        for (; done + kRun <= bytes; done += kRun) {
            for (size_t i = 0; i < kRun; ++i) lanes[i] += row[done + i];
        }
        for (size_t i = 0; done + i < bytes; ++i) lanes[i] += row[done + i];
        for (size_t i = 0; i < kRun; ++i) sums[i % 3] += lanes[i];
    }
    if (image.channels == 1) sums.fill(sums[0] + sums[1] + sums[2]);
    const uint64_t count = static_cast<uint64_t>(image.width) * image.height;
    Colour mean{};
    for (size_t c = 0; c < 3; ++c) mean[c] = static_cast<uint8_t>((sums[c] + count / 2) / count);
    return mean;
}

void blend_evenly(ImageView source, MutableImageView target) {
    const size_t bytes = source.row_bytes();
    for (int y = 0; y < source.height; ++y) {
        const uint8_t* from = source.row(y);
        uint8_t* to = target.row(y);
        for (size_t i = 0; i < bytes; ++i) to[i] = static_cast<uint8_t>((from[i] + to[i] + 1) / 2);
    }
}

void add_saturating(const uint8_t* amounts, std::span<uint8_t> values) {
    for (size_t i = 0; i < values.size(); ++i) {
        values[i] += std::min(amounts[i], static_cast<uint8_t>(255 - values[i]));
    }
}

}  // namespace stoker
