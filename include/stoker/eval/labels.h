#pragma once

#include <span>
#include <vector>

#include "stoker/math/box.h"

namespace stoker {

/// What the detections of one image are judged by.
struct ImageLabels {
    std::span<const Truth> truths;
    /// Objects that need not be found. A detection that matches only these is neither true nor false.
    std::vector<Truth> difficult;
    /// Regions full of objects. The same holds for a detection that lies in one.
    std::vector<Truth> crowds;
    /// For each truth, the pixels that the object itself covers. Empty if the labels do not say.
    std::span<const float> areas;

    /// Whether a difficult object or a crowd of its class accounts for a detection.
    bool excuses(const Box& box, int class_id, float iou_thresh) const {
        for (const Truth& object : difficult) {
            if (object.class_id == class_id && iou(box, object.box) > iou_thresh) return true;
        }
        for (const Truth& crowd : crowds) {
            if (crowd.class_id == class_id &&
                Overlap(box, crowd.box).intersection() > iou_thresh * box.area())
                return true;
        }
        return false;
    }
};

}  // namespace stoker
