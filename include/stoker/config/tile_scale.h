#pragma once

#include <algorithm>
#include <cmath>

#include "stoker/config/section.h"

namespace stoker {

/// What `tile_scale` may be, as a cfg's key, a flag or an option.
constexpr Range<float> kTileScales{0.01F, 4};

/// A picture's side at that scale. Training's cache and detection must round alike, or their tiles differ.
inline int scaled_side(int side, double scale) {
    // So that 0.1F, which is a little over a tenth, adds no pixel.
    constexpr double kSlack = 1e-3, kLongest = 1e6;
    return static_cast<int>(std::clamp(std::ceil(side * scale - kSlack), 1.0, kLongest));
}

}  // namespace stoker
