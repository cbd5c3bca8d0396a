#pragma once

#include <cmath>

#include "stoker/base/portable.h"

// Darknet's change of colour in 8-bit HSV. Compiled without fused multiply-adds, it gives the same bytes on
// every CPU and GPU.

namespace stoker {

/// To the nearest, ties to even, in a form that vectorises on any CPU.
STOKER_INLINE float nearest_whole(float value) {
    constexpr float kNoFraction = 12582912;  // 1.5 × 2^23
    return (value + kNoFraction) - kNoFraction;
}

/// A change of colour in the units of 8-bit HSV, where hue runs from 0 to 179.
struct HsvShift {
    float hue, saturation, value;

    STOKER_INLINE static HsvShift of(float turns, float saturation, float exposure) {
        return {nearest_whole(179 * turns), saturation, exposure};
    }

    STOKER_INLINE float expose(float level) const { return nearest_whole(lesser(level * value, 255)); }

    STOKER_INLINE void apply(float& red, float& green, float& blue) const {
        const float top = greater(red, greater(green, blue));
        const float range = top - lesser(red, lesser(green, blue));
        const float side = top == red ? green - blue : top == green ? blue - red : red - green;
        const float start = top == red ? 0.0F : top == green ? 60.0F : 120.0F;
        float new_hue = nearest_whole(side * 30 / greater(range, 1)) + start;
        new_hue += new_hue < 0 ? 180.0F : 0.0F;
        new_hue = lesser(greater(new_hue + hue, 0), 255);
        new_hue -= new_hue >= 180 ? 180.0F : 0.0F;

        const float new_saturation =
            nearest_whole(lesser(nearest_whole(range * 255 / greater(top, 1)) * saturation, 255));
        const float new_value = expose(top);
        const float slope = new_value * new_saturation * (1.0F / (255 * 30));
        red = channel(new_value, slope, 60 - fabsf(new_hue - 90));
        green = channel(new_value, slope, fabsf(new_hue - 60) - 30);
        blue = channel(new_value, slope, fabsf(new_hue - 120) - 30);
    }

private:
    STOKER_INLINE static float lesser(float a, float b) { return a < b ? a : b; }
    STOKER_INLINE static float greater(float a, float b) { return a > b ? a : b; }

    /// A channel is full within 30 of its own hue, and falls to its least over the next 30.
    STOKER_INLINE static float channel(float full, float slope, float fall) {
        return nearest_whole(full - slope * lesser(greater(fall, 0), 30));
    }
};

}  // namespace stoker
