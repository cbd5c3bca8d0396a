#pragma once

#include <cstdint>
#include <vector>

#include "stoker/model/layer.h"

namespace stoker {

/// A network's input, [height][width][channels] from 0 to 1, that has the statistics of a photo: its
/// spectrum, its edges and its muted colours. Each number gives another.
std::vector<float> generate_picture(Shape shape, uint64_t number);

}  // namespace stoker
