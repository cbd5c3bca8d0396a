#pragma once

#include "stoker/math/anchor_head.h"

namespace stoker {

/// Sums over the slots of one head and one mini-batch. With anchors a cost is the sum of the deltas' squares,
/// as in Darknet, and without them the loss itself.
struct HeadFigures {
    float box_cost = 0;    ///< Of the boxes.
    float score_cost = 0;  ///< Of the objectness and the classes.
    float iou_sum = 0;     ///< Over the assignments; GIoU if that is the loss.
    float assignments = 0;
    float class_cost = 0;  ///< The classes' part of score_cost.

    STOKER_INLINE void add(const HeadFigures& other) {
        box_cost += other.box_cost;
        score_cost += other.score_cost;
        iou_sum += other.iou_sum;
        assignments += other.assignments;
        class_cost += other.class_cost;
    }

    /// Adds the squares of one slot's deltas. Most slots have none for their classes.
    STOKER_INLINE void add_deltas(const AnchorHead& head, const float* delta, bool has_class_deltas) {
        const int objectness = head.place_of(kObjectness);
        for (int i = 0; i < objectness; ++i) box_cost += delta[i] * delta[i];
        float classes = 0;
        if (has_class_deltas) {
            for (int i = objectness + 1; i < head.slot_size(); ++i) classes += delta[i] * delta[i];
        }
        score_cost += delta[objectness] * delta[objectness] + classes;
        class_cost += classes;
    }
};

/// A reported loss, by what it is owed to.
struct LossParts {
    float box = 0, objectness = 0, classes = 0;

    float total() const { return box + objectness + classes; }
    void add(const LossParts& other, float weight = 1) {
        box += weight * other.box;
        objectness += weight * other.objectness;
        classes += weight * other.classes;
    }
};

/// What the focal loss multiplies a slot's class deltas by, given the probability of the right class.
STOKER_INLINE float focal_factor(float probability) {
    const float q = probability + 1e-15F;
    return -0.5F * (1 - q) * (2 * q * logf(q) + q - 1);
}

}  // namespace stoker
