#pragma once

#include "stoker/math/box.h"

// A slot is one anchor at one cell. Its values are adjacent in an NHWC tensor.

namespace stoker {

constexpr int kMaxAnchors = 64;

enum class HeadKind : int32_t { yolo, gaussian, region };

/// The order of a slot's values; class k is at kFirstClass + k. In a [Gaussian_yolo] each of the first four
/// is followed by its uncertainty, which YoloHead::place_of() allows for.
enum SlotEntry : int { kBoxX, kBoxY, kBoxW, kBoxH, kObjectness, kFirstClass };

enum class BoxLoss : int32_t { mse, iou, giou, diou, ciou };

struct Anchor {
    float w = 0.5F, h = 0.5F;  ///< In input pixels; in a [region], in grid cells.
};

/// A [yolo], [Gaussian_yolo] or [region] section, as a plain value that a GPU kernel can take. The names are
/// the cfg's keys.
struct YoloHead {
    int32_t classes = 20;
    int32_t anchor_count = 1;
    int32_t mask_count = 1;
    Anchor anchors[kMaxAnchors] = {};
    int32_t mask[kMaxAnchors] = {};
    float scale_x_y = 1;
    bool new_coords = false;

    BoxLoss iou_loss = BoxLoss::mse;
    IouKind iou_thresh_kind = IouKind::iou;
    float ignore_thresh = 0.5F, truth_thresh = 1, iou_thresh = 1;
    float iou_normalizer = 0.75F, obj_normalizer = 1, cls_normalizer = 1, delta_normalizer = 1;
    float max_delta = INFINITY;
    float label_smooth_eps = 0;
    bool objectness_smooth = false, focal_loss = false, show_details = true;

    HeadKind kind = HeadKind::yolo;
    float uc_normalizer = 1;  ///< [Gaussian_yolo] only.
    // [region] only. Its `thresh` is ignore_thresh, and its mask holds every anchor.
    bool softmax = false, bias_match = false, rescore = false;
    float coord_scale = 1, object_scale = 1, noobject_scale = 1, class_scale = 1;

    bool dense_loss = false;  ///< [yolo] only: `loss=dense`.

    /// Where a SlotEntry lies in a slot.
    STOKER_INLINE int place_of(int entry) const {
        return kind == HeadKind::gaussian ? entry + smaller(entry, int{kObjectness}) : entry;
    }
    STOKER_INLINE int slot_size() const { return place_of(kFirstClass + classes); }
};

struct HeadGrid {
    int32_t columns = 0, rows = 0;
    int32_t input_width = 0, input_height = 0;
};

struct Slot {
    int32_t column = 0, row = 0;
    int32_t mask_index = 0;
};

/// Anchor number `index`, centred on the origin.
STOKER_INLINE Box anchor_box(const YoloHead& head, const HeadGrid& grid, int index) {
    const bool in_cells = head.kind == HeadKind::region;
    return {0, 0, head.anchors[index].w / (in_cells ? grid.columns : grid.input_width),
            head.anchors[index].h / (in_cells ? grid.rows : grid.input_height)};
}

/// The class probabilities of one slot. `raw` is always the slot in the convolution before the head.
class ClassProbabilities {
public:
    STOKER_INLINE ClassProbabilities(const YoloHead& head, const float* raw)
        : raw_(raw + head.place_of(kFirstClass)),
          softmax_(head.softmax),
          as_they_are_(head.new_coords || head.kind == HeadKind::region) {
        if (!softmax_) return;
        largest_ = raw_[0];
        for (int k = 1; k < head.classes; ++k) largest_ = larger(largest_, raw_[k]);
        for (int k = 0; k < head.classes; ++k) total_ += bounded_exp(raw_[k] - largest_);
    }

    STOKER_INLINE float operator[](int k) const {
        if (softmax_) return bounded_exp(raw_[k] - largest_) / total_;
        return as_they_are_ ? raw_[k] : logistic(raw_[k]);
    }

private:
    const float* raw_;
    bool softmax_, as_they_are_;
    float largest_ = 0, total_ = 0;
};

/// What the head makes of one SlotEntry. For many classes of one slot, use ClassProbabilities.
STOKER_INLINE float slot_output(const YoloHead& head, const float* raw, int entry) {
    if (entry >= kFirstClass) return ClassProbabilities(head, raw)[entry - kFirstClass];
    const float value = raw[head.place_of(entry)];
    if (entry == kBoxW || entry == kBoxH) return value;
    const float squashed = head.new_coords ? value : logistic(value);
    return entry <= kBoxY ? head.scale_x_y * squashed - (head.scale_x_y - 1) / 2 : squashed;
}

/// Of one of the four box entries of a [Gaussian_yolo].
STOKER_INLINE float slot_uncertainty(const YoloHead& head, const float* raw, int entry) {
    return logistic(raw[head.place_of(entry) + 1]);
}

/// What a head multiplies its scores by, for its doubt about the box.
STOKER_INLINE float slot_certainty(const YoloHead& head, const float* raw) {
    if (head.kind != HeadKind::gaussian) return 1;
    float sum = 0;
    for (int entry = kBoxX; entry <= kBoxH; ++entry) sum += slot_uncertainty(head, raw, entry);
    return 1 - sum / 4;
}

STOKER_INLINE Box slot_box(const YoloHead& head, const HeadGrid& grid, const Slot& slot, const float* raw) {
    const Box anchor = anchor_box(head, grid, head.mask[slot.mask_index]);
    const float w = slot_output(head, raw, kBoxW), h = slot_output(head, raw, kBoxH);
    return {(slot.column + slot_output(head, raw, kBoxX)) / grid.columns,
            (slot.row + slot_output(head, raw, kBoxY)) / grid.rows,
            (head.new_coords ? 4 * w * w : bounded_exp(w)) * anchor.w,
            (head.new_coords ? 4 * h * h : bounded_exp(h)) * anchor.h};
}

/// Slot number `index` of one image, in the tensor's order.
STOKER_INLINE Slot slot_at(const YoloHead& head, const HeadGrid& grid, int index) {
    const int cell = index / head.mask_count;
    return {cell % grid.columns, cell / grid.columns, index % head.mask_count};
}

/// Whether the centre of `truth` lies in the slot's cell.
STOKER_INLINE bool is_in_cell(const Box& truth, const HeadGrid& grid, const Slot& slot) {
    return clamped(static_cast<int>(truth.x * grid.columns), 0, grid.columns - 1) == slot.column &&
           clamped(static_cast<int>(truth.y * grid.rows), 0, grid.rows - 1) == slot.row;
}

}  // namespace stoker
