#include "data/augment/paint_turned.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace stoker {
namespace {

/// Positions are fixed-point numbers, whose first 8 bits after the point are the bilinear weight.
constexpr int kFractionBits = 24;

int64_t fixed(double value) {
    return std::llround(value * (int64_t{1} << kFractionBits));
}

/// A walk along one axis of the source, counted from the centre of its first pixel.
struct Walk {
    int64_t position, step, last;

    Walk(double begin, double stride, int length)
        : position(fixed(begin - 0.5)),
          step(fixed(stride)),
          last(std::max<int64_t>(0, fixed(length - 1) - 1)) {}

    struct Tap {
        ptrdiff_t index;  ///< Unless the source has a single pixel, there is another after it.
        uint64_t weight;  ///< Of that other, in 256ths.
    };
    Tap next() {
        const int64_t inside = std::clamp<int64_t>(position, 0, last);
        position += step;
        return {static_cast<ptrdiff_t>(inside >> kFractionBits),
                static_cast<uint64_t>(inside >> (kFractionBits - 8)) & 255};
    }
};

constexpr uint64_t kLowBytes = 0x00ff00ff00ff00ff;

/// Of four values at once, each in the low byte of 16 bits. What one borrows from the next, the sum returns.
uint64_t mix(uint64_t first, uint64_t second, uint64_t weight) {
    return ((first << 8) + (second - first) * weight + 0x0080008000800080) >> 8 & kLowBytes;
}

uint64_t two_pixels(const uint8_t* bytes) {
    static_assert(std::endian::native == std::endian::little);
    uint32_t front = 0, back = 0;
    std::memcpy(&front, bytes, sizeof front);
    std::memcpy(&back, bytes + 2, sizeof back);
    return front | uint64_t{back} << 16;
}

void sample_colour_row(ImageView source, Walk across, Walk down, int count, uint8_t* target) {
    constexpr uint64_t kFirstTwo = 0xffffffff, kThird = uint64_t{0xffff} << 32;
    for (int i = 0; i < count; ++i, target += 3) {
        const Walk::Tap x = across.next(), y = down.next();
        const uint8_t* corner = source.pixels + y.index * source.stride + x.index * 3;
        const uint64_t top = two_pixels(corner), bottom = two_pixels(corner + source.stride);
        const uint64_t even = mix(top & kLowBytes, bottom & kLowBytes, y.weight);           // r0 b0 g1
        const uint64_t odd = mix(top >> 8 & kLowBytes, bottom >> 8 & kLowBytes, y.weight);  // g0 r1 b1
        const uint64_t rbg = mix((even & kFirstTwo) | (odd << 32 & kThird),
                                 (odd >> 16 & kFirstTwo) | (even & kThird), x.weight);
        target[0] = static_cast<uint8_t>(rbg);
        target[1] = static_cast<uint8_t>(rbg >> 32);
        target[2] = static_cast<uint8_t>(rbg >> 16);
    }
}

void sample_any_row(ImageView source, Walk across, Walk down, int count, uint8_t* target) {
    const ptrdiff_t right = source.width > 1 ? source.channels : 0;
    const ptrdiff_t below = source.height > 1 ? source.stride : 0;
    for (int i = 0; i < count; ++i) {
        const Walk::Tap x = across.next(), y = down.next();
        const uint8_t* corner = source.pixels + y.index * source.stride + x.index * source.channels;
        for (int c = 0; c < source.channels; ++c, ++corner) {
            *target++ =
                static_cast<uint8_t>(mix(mix(corner[0], corner[below], y.weight),
                                         mix(corner[right], corner[right + below], y.weight), x.weight));
        }
    }
}

/// Pixels of a row of the target.
struct Span {
    double begin, end;

    /// To those at which `first + stride * pixel` is between 0 and `length`.
    void narrow(double first, double stride, int length) {
        if (std::abs(stride) < 1e-9) {
            if (first < 0 || first >= length) end = begin;
            return;
        }
        const double enters = -first / stride, leaves = (length - first) / stride;
        begin = std::max(begin, std::ceil(std::min(enters, leaves)));
        end = std::min(end, std::ceil(std::max(enters, leaves)));
    }
};

}  // namespace

void paint_turned(ImageView source, const Affine& to_source, const ColourShift& colour,
                  MutableImageView spare, MutableImageView target) {
    const auto sample_row =
        source.channels == 3 && source.width > 1 && source.height > 1 ? sample_colour_row : sample_any_row;
    for (int y = 0; y < target.height; ++y) {
        const Point first = to_source({0.5, y + 0.5});
        Span span{0, 1.0 * target.width};
        span.narrow(first.x, to_source.xx, source.width);
        span.narrow(first.y, to_source.yx, source.height);
        if (span.end <= span.begin) continue;
        const int left = static_cast<int>(span.begin), count = static_cast<int>(span.end) - left;
        const Point start = to_source({left + 0.5, y + 0.5});
        sample_row(source, {start.x, to_source.xx, source.width}, {start.y, to_source.yx, source.height},
                   count, spare.pixels);
        shift_colours(spare.crop({0, 0, count, 1}), colour, false, target.crop({left, y, count, 1}));
    }
}

}  // namespace stoker
