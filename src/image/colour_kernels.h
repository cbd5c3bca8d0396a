#pragma once

#include <cstdint>

#include "stoker/math/colour_shift.h"

namespace stoker {

/// Does one RGB row, or returns false if it is narrower than a vector. Every step rounds as
/// HsvShift::apply does, so the two agree to the bit.
bool shift_row_avx2(const uint8_t* source, int width, HsvShift shift, bool mirror, uint8_t* target);

}  // namespace stoker
