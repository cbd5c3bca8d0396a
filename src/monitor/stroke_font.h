#pragma once

#include <string_view>
#include <vector>

namespace stoker {

struct Point {
    float x = 0, y = 0;
};
using Polyline = std::vector<Point>;

/// A line of text as the paths of a pen. It starts at the origin, y points up, and capitals are 1 high.
struct Lettering {
    std::vector<Polyline> strokes;
    float width = 0;
};

/// A character that the font lacks shows as '?'.
Lettering letter(std::string_view text);

}  // namespace stoker
