#pragma once

#include <cstdint>

namespace stoker {

/// A ColourShift in the units of 8-bit HSV, where hue runs from 0 to 179.
struct HsvShift {
    float hue, saturation, value;
};

/// Does one RGB row, or returns false if it is narrower than a vector. Every step rounds as shift_row in
/// colour.cpp does, so the two agree to the bit.
bool shift_row_avx2(const uint8_t* source, int width, HsvShift shift, bool mirror, uint8_t* target);

}  // namespace stoker
