#pragma once

#include <vector>

#include "stoker/math/box.h"

namespace stoker {

/// One class's claim on a box.
struct Detection {
    int box = 0;  ///< An index into Detections::boxes.
    float score = 0;
};

/// The best claim of an image in which none passed the threshold.
struct NearMiss {
    int class_id = 0;
    float score = 0;  ///< 0 if there was none.
};

/// What was found in one image. Several classes can claim the same box.
struct Detections {
    std::vector<Box> boxes;
    std::vector<std::vector<Detection>> by_class;
    NearMiss near_miss{};  ///< Only if the DetectionRule asks for it.
};

/// By falling score. Equal scores keep the order of their boxes, so a result never depends on the sort.
inline bool ranks_before(const Detection& a, const Detection& b) {
    return a.score != b.score ? a.score > b.score : a.box < b.box;
}

}  // namespace stoker
