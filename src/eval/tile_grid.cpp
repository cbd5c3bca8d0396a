#include "stoker/eval/tile_grid.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace stoker {
namespace {

/// In the network's pixels: a fifth of its side, but enough to show a small object whole.
int least_overlap(int input) {
    constexpr int kSmallObject = 64;
    return std::min(std::max(input / 5, kSmallObject), input / 2);
}

}  // namespace

TileAxis::TileAxis(int picture_side, int input, float zoom)
    : picture(picture_side),
      tile(std::clamp(static_cast<int>(std::lround(input / zoom)), 1, picture_side)),
      overlap(static_cast<int>(least_overlap(input) / zoom)),
      starts{0} {
    const int travel = picture - tile, longest_step = std::max(1, tile - overlap);
    const int steps = (travel + longest_step - 1) / longest_step;
    for (int step = 1; step <= steps; ++step)
        starts.push_back(static_cast<int>(int64_t{travel} * step / steps));
}

}  // namespace stoker
