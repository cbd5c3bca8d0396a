#pragma once

#include <span>
#include <string_view>

#include "stoker/image/image.h"

namespace stoker {

struct ScatterPoint {
    float x = 0, y = 0;
    int group = 0;  ///< Gives the colour.
};

/// A cloud of points, with a ring at each of `centres`. Both axes start at 0.
Image draw_scatter(std::string_view title, std::span<const ScatterPoint> points,
                   std::span<const ScatterPoint> centres);

}  // namespace stoker
