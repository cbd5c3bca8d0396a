#pragma once

#include "stoker/math/iou_slopes.h"

namespace stoker {

/// Sums over the slots of one head and one mini-batch.
struct HeadFigures {
    float box_squares = 0;    ///< Of the four box deltas.
    float score_squares = 0;  ///< Of the objectness and class deltas.
    float iou_sum = 0;        ///< Over the assignments; GIoU if that is the loss.
    float assignments = 0;

    STOKER_INLINE void add(const HeadFigures& other) {
        box_squares += other.box_squares;
        score_squares += other.score_squares;
        iou_sum += other.iou_sum;
        assignments += other.assignments;
    }
};

/// The cost that Darknet displays. Training does not depend on it.
STOKER_INLINE float reported_cost(const YoloHead& head, const HeadFigures& figures) {
    if (head.iou_loss == BoxLoss::mse || !head.show_details)
        return figures.box_squares + figures.score_squares;
    const float mean_miss = figures.assignments > 0 ? 1 - figures.iou_sum / figures.assignments : 0;
    return head.iou_normalizer * mean_miss + head.obj_normalizer * figures.score_squares;
}

/// The deltas of one slot. Darknet loops over the truths and scatters into slots; here each slot gathers
/// the truths that chose it, in the same order, so slots run in parallel and give the same result.
class SlotLoss {
public:
    /// `class_weights` is null without counters_per_class. `delta` gets slot_size() values.
    STOKER_INLINE SlotLoss(const YoloHead& head, const HeadGrid& grid, const float* class_weights, Slot slot,
                           const float* raw, float* delta)
        : head_(head),
          grid_(grid),
          class_weights_(class_weights),
          slot_(slot),
          raw_(raw),
          delta_(delta),
          box_(slot_box(head, grid, slot, raw)),
          objectness_(slot_output(head, raw, kObjectness)) {}

    STOKER_INLINE HeadFigures compute(const Truth* truths, int count) {
        for (int entry = 0; entry < head_.slot_size(); ++entry) delta_[entry] = 0;
        judge_by_overlap(truths, count);

        HeadFigures figures;
        for (int i = 0; i < count; ++i) {
            if (!is_assigned(truths[i].box)) continue;
            assign(truths[i]);
            figures.iou_sum +=
                head_.iou_loss == BoxLoss::giou ? giou(box_, truths[i].box) : iou(box_, truths[i].box);
            figures.assignments += 1;
        }
        if (touched_ && head_.iou_thresh < 1 && delta_[kObjectness] != 0) share_box_between_classes();

        const int entries = touched_ ? head_.slot_size() : kFirstClass;
        for (int entry = 0; entry < entries; ++entry) {
            (entry < kObjectness ? figures.box_squares : figures.score_squares) +=
                delta_[entry] * delta_[entry];
        }
        return figures;
    }

private:
    STOKER_INLINE float probability(int k) const { return slot_output(head_, raw_, kFirstClass + k); }
    STOKER_INLINE float class_weight(int k) const {
        return class_weights_ != nullptr ? class_weights_[k] : 1;
    }

    STOKER_INLINE bool suspects_any_class() const {
        for (int k = 0; k < head_.classes; ++k) {
            if (probability(k) > 0.25F) return true;
        }
        return false;
    }

    /// Every slot is background, unless its box already fits some truth.
    STOKER_INLINE void judge_by_overlap(const Truth* truths, int count) {
        float best = 0;
        int nearest = -1;
        for (int i = 0; i < count; ++i) {
            const float overlap = iou(box_, truths[i].box);
            if (overlap > best) {
                best = overlap;
                nearest = i;
            }
        }
        float target = 0;
        if (best > head_.ignore_thresh && suspects_any_class())
            target = head_.objectness_smooth ? best : objectness_;
        if (best > head_.truth_thresh && nearest >= 0) {
            const int c = truths[nearest].class_id;
            target = head_.objectness_smooth ? best * best : 1;
            set_class_deltas(c);
            if (head_.objectness_smooth)
                delta_[kFirstClass + c] = class_weight(c) * (target - probability(c));
            add_box_deltas(truths[nearest]);
        }
        delta_[kObjectness] = head_.obj_normalizer * (target - objectness_);
    }

    STOKER_INLINE Box anchor_box(int index) const {
        return {0, 0, head_.anchors[index].w / grid_.input_width,
                head_.anchors[index].h / grid_.input_height};
    }

    STOKER_INLINE bool is_assigned(const Box& truth) const {
        if (clamped(static_cast<int>(truth.x * grid_.columns), 0, grid_.columns - 1) != slot_.column ||
            clamped(static_cast<int>(truth.y * grid_.rows), 0, grid_.rows - 1) != slot_.row) {
            return false;
        }
        const Box centred{0, 0, truth.w, truth.h};
        int best_anchor = 0;
        float best = 0;
        for (int index = 0; index < head_.anchor_count; ++index) {
            const float overlap = iou(anchor_box(index), centred);
            if (overlap > best) {
                best = overlap;
                best_anchor = index;
            }
        }
        const int own = head_.mask[slot_.mask_index];
        if (own == best_anchor) return true;
        return head_.iou_thresh < 1 &&
               overlap_measure(head_.iou_thresh_kind, anchor_box(own), centred) > head_.iou_thresh;
    }

    STOKER_INLINE void assign(const Truth& truth) {
        add_box_deltas(truth);
        if (!head_.objectness_smooth || delta_[kObjectness] == 0) {
            delta_[kObjectness] = class_weight(truth.class_id) * head_.obj_normalizer * (1 - objectness_);
        }
        set_class_deltas(truth.class_id);
    }

    STOKER_INLINE void set_class_deltas(int c) {
        touched_ = true;
        float* deltas = delta_ + kFirstClass;
        const float smoothing = head_.label_smooth_eps / 2;
        if (deltas[c] != 0) {  // an earlier truth hit this slot: its class stays a target
            deltas[c] = class_weight(c) * (1 - smoothing - probability(c));
        } else if (head_.focal_loss) {
            const float q = probability(c) + 1e-15F;
            const float focus = -0.5F * (1 - q) * (2 * q * logf(q) + q - 1);
            for (int k = 0; k < head_.classes; ++k)
                deltas[k] = focus * ((k == c ? 1.F : 0.F) - probability(k));
        } else {
            for (int k = 0; k < head_.classes; ++k)
                deltas[k] = (k == c ? 1 - smoothing : smoothing) - probability(k);
            if (class_weights_ != nullptr) deltas[c] *= class_weight(c) * head_.cls_normalizer;
        }
    }

    STOKER_INLINE float size_target(float ratio_to_anchor) const {
        return head_.new_coords ? sqrtf(ratio_to_anchor / 4) : logf(ratio_to_anchor);
    }

    STOKER_INLINE void add_clipped(int entry, float value) {
        if (is_finite(value)) delta_[entry] += clamped(value, -head_.max_delta, head_.max_delta);
    }

    STOKER_INLINE void add_box_deltas(const Truth& truth) {
        const float weight = class_weight(truth.class_id) * head_.iou_normalizer;
        const Box& goal = truth.box;
        if (head_.iou_loss == BoxLoss::mse) {
            const Box anchor = anchor_box(head_.mask[slot_.mask_index]);
            const float scale = weight * (2 - goal.area());
            delta_[kBoxX] +=
                scale * (goal.x * grid_.columns - slot_.column - slot_output(head_, raw_, kBoxX));
            delta_[kBoxY] += scale * (goal.y * grid_.rows - slot_.row - slot_output(head_, raw_, kBoxY));
            delta_[kBoxW] += scale * (size_target(goal.w / anchor.w) - raw_[kBoxW]);
            delta_[kBoxH] += scale * (size_target(goal.h / anchor.h) - raw_[kBoxH]);
            return;
        }
        const Box slopes = iou_slopes(head_.iou_loss, box_, goal);
        add_clipped(kBoxX, weight * slopes.x);
        add_clipped(kBoxY, weight * slopes.y);
        add_clipped(kBoxW, weight * slopes.w * (head_.new_coords ? 1 : bounded_exp(raw_[kBoxW])));
        add_clipped(kBoxH, weight * slopes.h * (head_.new_coords ? 1 : bounded_exp(raw_[kBoxH])));
    }

    STOKER_INLINE void share_box_between_classes() {
        int classes = 0;
        for (int k = 0; k < head_.classes; ++k) classes += delta_[kFirstClass + k] > 0 ? 1 : 0;
        for (int entry = kBoxX; entry <= kBoxH; ++entry) delta_[entry] /= larger(classes, 1);
    }

    const YoloHead& head_;
    const HeadGrid& grid_;
    const float* class_weights_;
    Slot slot_;
    const float* raw_;
    float* delta_;
    Box box_;
    float objectness_;
    bool touched_ = false;  ///< Whether any class or box delta is set.
};

/// Slot number `index` of one image, in the tensor's order.
STOKER_INLINE Slot slot_at(const YoloHead& head, const HeadGrid& grid, int index) {
    const int cell = index / head.mask_count;
    return {cell % grid.columns, cell / grid.columns, index % head.mask_count};
}

}  // namespace stoker
