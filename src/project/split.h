#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "stoker/project/labelled_image.h"

namespace stoker {

/// Whether each image is for validation. Every class is split in about that share, and keeps at
/// least one image for training.
std::vector<bool> choose_validation(std::span<const LabelledImage> images, int classes, double share,
                                    uint64_t seed);

}  // namespace stoker
