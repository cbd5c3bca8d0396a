#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "stoker/image/image.h"
#include "stoker/math/yolo.h"
#include "stoker/project/labelled_image.h"

namespace stoker {

struct AnchorFit {
    std::vector<Anchor> anchors;  ///< From the smallest area to the largest.
    double mean_iou = 0;          ///< Of each box with its nearest anchor.
};

/// The sizes of a set's boxes in the pixels of `input`. With `letter_box` each picture keeps its shape.
std::vector<Anchor> box_sizes(std::span<const LabelledImage> images, Size input, bool letter_box);

/// k-means with 1 - IoU as the distance: the best of several seeded starts. Anchors repeat if the boxes have
/// fewer than `count` sizes. Throws if there is no box.
AnchorFit fit_anchors(std::span<const Anchor> boxes, int count, uint64_t seed);

/// The first anchor with the highest IoU, when both are centred on the origin.
size_t nearest_anchor(Anchor box, std::span<const Anchor> anchors);

/// The number of boxes of each class.
std::vector<size_t> count_boxes(std::span<const LabelledImage> images, int classes);

}  // namespace stoker
