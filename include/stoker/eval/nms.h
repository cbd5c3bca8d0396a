#pragma once

#include "stoker/eval/detections.h"
#include "stoker/model/model.h"

namespace stoker {

struct NmsRule {
    NmsKind kind = NmsKind::plain;
    float beta = 0.6F;        ///< For NmsKind::diou only.
    float threshold = 0.45F;  ///< Above 0.

    /// IoU, or a DIoU that is never above it. Darknet's `greedynms` is a DIoU too, whatever its name says.
    float measure(const Box& a, const Box& b) const {
        if (kind == NmsKind::plain) return iou(a, b);
        return kind == NmsKind::greedy ? diou(a, b) : diou(a, b, beta);
    }
};

/// Greedy non-maximum suppression, class by class. Leaves each class in the order of ranks_before().
/// The boxes must be finite.
void suppress_overlaps(Detections& found, const NmsRule& rule);
/// The same as if there were one class. Each box keeps only its best claim.
void suppress_across_classes(Detections& found, const NmsRule& rule);

}  // namespace stoker
