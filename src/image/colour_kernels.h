#pragma once

#include <cstdint>

namespace stoker {

/// A ColourShift in the units of 8-bit HSV, where hue runs from 0 to 179.
struct HsvShift {
    float hue, saturation, value;
};

/// Does the first pixels of an RGB row of `target`, and returns how many. Every step rounds as
/// shift_row in colour.cpp does, so the two agree to the bit.
int shift_row_avx2(const uint8_t* source, int width, HsvShift shift, bool mirror, uint8_t* target);

}  // namespace stoker
