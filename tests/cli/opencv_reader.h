#pragma once

#include <span>
#include <vector>

#include "stoker/base/files.h"
#include "stoker/image/image.h"

// OpenCV's reader of Darknet's files, with its heavy headers kept behind this one.

namespace stoker::test {

/// For each head, slot after slot: the box, the objectness, and the scores of the classes.
std::vector<std::vector<float>> outputs_of_opencv(const Path& cfg, const Path& weights, std::span<float> rgb,
                                                  Size size);
size_t heads_seen_by_opencv(const Path& cfg);

}  // namespace stoker::test
