#pragma once

#include <span>
#include <vector>

#include "stoker/check/anchor_fit.h"
#include "stoker/image/image.h"
#include "stoker/project/labelled_image.h"

namespace stoker {

/// The sizes of a set's boxes in the pixels of `input`. With `letter_box` each picture keeps its shape.
std::vector<Anchor> box_sizes(std::span<const LabelledImage> images, Size input, bool letter_box);
/// The same in tiles, which have `scale` pixels for each of the picture's.
std::vector<Anchor> box_sizes_in_tiles(std::span<const LabelledImage> images, double scale);

/// The number of boxes of each class.
std::vector<size_t> count_boxes(std::span<const LabelledImage> images, int classes);

}  // namespace stoker
