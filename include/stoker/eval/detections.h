#pragma once

#include <vector>

#include "stoker/math/box.h"

namespace stoker {

/// One class's claim on a box.
struct Detection {
    int box = 0;  ///< An index into Detections::boxes.
    float score = 0;
};

/// What was found in one image. Several classes can claim the same box.
struct Detections {
    std::vector<Box> boxes;
    std::vector<std::vector<Detection>> by_class;
};

/// By falling score. Equal scores keep the order of their boxes, so a result never depends on the sort.
inline bool ranks_before(const Detection& a, const Detection& b) {
    return a.score != b.score ? a.score > b.score : a.box < b.box;
}

}  // namespace stoker
