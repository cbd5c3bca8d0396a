#include "data/augment/paint_turned.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

namespace stoker {
namespace {

/// A walk along one axis of the source.
struct Walk {
    int64_t position, step;
    int length;

    TurnedAxis::Tap next() { return TurnedAxis::tap(std::exchange(position, position + step), length); }
};

constexpr uint64_t kLowBytes = 0x00ff00ff00ff00ff;

/// TurnedAxis::Tap::mix of four values at once, each in the low byte of 16 bits. What one borrows from the
/// next, the sum returns.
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
        const TurnedAxis::Tap x = across.next(), y = down.next();
        const uint8_t* corner = source.pixels + y.index * source.stride + ptrdiff_t{x.index} * 3;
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
        const TurnedAxis::Tap x = across.next(), y = down.next();
        const uint8_t* corner = source.at(x.index, y.index);
        for (int c = 0; c < source.channels; ++c, ++corner) {
            *target++ = static_cast<uint8_t>(
                x.mix(y.mix(corner[0], corner[below]), y.mix(corner[right], corner[right + below])));
        }
    }
}

/// Pixels of a row of the target.
struct Span {
    int64_t begin, end;

    /// To those at which `first + step * pixel` is inside `length`.
    void narrow(int64_t first, int64_t step, int length) {
        const int64_t last = length * TurnedAxis::kOne - 1;
        if (step < 0) return narrow(last - first, -step, length);
        if (first > last || (step == 0 && first < 0)) end = 0;
        if (step == 0) return;
        if (first < 0) begin = std::max(begin, (step - 1 - first) / step);
        end = std::min(end, (last - first) / step + 1);
    }
};

}  // namespace

std::array<TurnedAxis, 2> turned_axes(const Affine& to_source) {
    const auto fixed = [](double value) -> int64_t { return std::llround(value * TurnedAxis::kOne); };
    const Point origin = to_source({0.5, 0.5});
    return {TurnedAxis{fixed(origin.x), fixed(to_source.xx), fixed(to_source.xy)},
            TurnedAxis{fixed(origin.y), fixed(to_source.yx), fixed(to_source.yy)}};
}

void paint_turned(ImageView source, const Affine& to_source, const ColourShift& colour,
                  MutableImageView spare, MutableImageView target) {
    const auto sample_row =
        source.channels == 3 && source.width > 1 && source.height > 1 ? sample_colour_row : sample_any_row;
    const auto [across, down] = turned_axes(to_source);
    for (int y = 0; y < target.height; ++y) {
        Span span{0, target.width};
        span.narrow(across.at(0, y), across.per_column, source.width);
        span.narrow(down.at(0, y), down.per_column, source.height);
        if (span.end <= span.begin) continue;
        const int left = static_cast<int>(span.begin), count = static_cast<int>(span.end) - left;
        sample_row(source, {across.at(left, y), across.per_column, source.width},
                   {down.at(left, y), down.per_column, source.height}, count, spare.pixels);
        shift_colours(spare.crop({0, 0, count, 1}), colour, false, target.crop({left, y, count, 1}));
    }
}

}  // namespace stoker
