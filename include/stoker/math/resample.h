#pragma once

#include <cmath>
#include <cstdint>

#include "stoker/math/colour_shift.h"

// Bilinear sampling of 8-bit pixels, in whole numbers, so that the host and a GPU agree to the bit.

namespace stoker {

/// The two source pixels of a resized one, along one axis. The rounding is that of OpenCV's INTER_LINEAR.
struct LinearTaps {
    static constexpr int kWhole = 2048;

    int first, second;
    int weight;  ///< Of the second, out of kWhole.

    STOKER_INLINE static LinearTaps at(int index, int source_length, int target_length) {
        const auto source = static_cast<float>(source_length), target = static_cast<float>(target_length);
        const float centre = (static_cast<float>(2 * index + 1) * source - target) / (2 * target);
        const float before = floorf(centre);
        const int first = static_cast<int>(before);
        return {first < 0 ? 0 : first, first + 1 < source_length ? first + 1 : source_length - 1,
                static_cast<int>(nearest_whole((centre - before) * kWhole))};
    }

    /// The first pass, along a row. Its result has 7 bits after the point.
    STOKER_INLINE int across(int left, int right) const {
        return (left * kWhole + (right - left) * weight) >> 4;
    }
    /// The second pass, on two results of the first.
    STOKER_INLINE int down(int top, int bottom) const {
        // With all in 16 bits, a CPU does eight at once.
        const auto upper = static_cast<int16_t>(top * static_cast<int16_t>(kWhole - weight) >> 16);
        const auto lower = static_cast<int16_t>(bottom * static_cast<int16_t>(weight) >> 16);
        return static_cast<int16_t>(upper + lower + 2) >> 2;
    }
};

/// Where a turned sample's pixels lie along one axis of their source, in fixed point.
struct TurnedAxis {
    static constexpr int kFractionBits = 24;
    static constexpr int64_t kOne = int64_t{1} << kFractionBits;

    int64_t origin, per_column, per_row;  ///< From the source's edge to the centre of a pixel of the sample.

    STOKER_INLINE int64_t at(int x, int y) const { return origin + x * per_column + y * per_row; }
    STOKER_INLINE static bool is_inside(int64_t position, int length) {
        return position >= 0 && position < length * kOne;
    }

    struct Tap {
        int index;   ///< Unless the source has a single pixel, there is another after it.
        int weight;  ///< Of that other, in 256ths.

        STOKER_INLINE int mix(int first, int second) const {
            return (256 * first + (second - first) * weight + 128) >> 8;
        }
    };

    STOKER_INLINE static Tap tap(int64_t position, int length) {
        const int64_t last = (length - 1) * kOne - 1, centred = position - kOne / 2;
        const int64_t capped = centred < last ? centred : last, inside = capped > 0 ? capped : 0;
        return {static_cast<int>(inside >> kFractionBits),
                static_cast<int>(inside >> (kFractionBits - 8) & 255)};
    }
};

}  // namespace stoker
