#pragma once

#include "stoker/math/box.h"

// A slot is one anchor at one cell. Its 5 + classes values are adjacent in an NHWC tensor.

namespace stoker {

constexpr int kMaxAnchors = 64;

/// The order of a slot's values; class k is at kFirstClass + k.
enum SlotEntry : int { kBoxX, kBoxY, kBoxW, kBoxH, kObjectness, kFirstClass };

enum class BoxLoss : int32_t { mse, iou, giou, diou, ciou };

struct Anchor {
    float w = 0.5F, h = 0.5F;  ///< In input pixels.
};

/// A [yolo] section, as a plain value that a GPU kernel can take. The names are the cfg's keys.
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

    STOKER_INLINE int slot_size() const { return kFirstClass + classes; }
};

struct HeadGrid {
    int32_t columns = 0, rows = 0;
    int32_t input_width = 0, input_height = 0;
};

struct Slot {
    int32_t column = 0, row = 0;
    int32_t mask_index = 0;
};

/// The layer's output for one entry of a slot, from the raw value of the convolution before it.
STOKER_INLINE float slot_output(const YoloHead& head, const float* raw, int entry) {
    if (entry == kBoxW || entry == kBoxH) return raw[entry];
    const float value = head.new_coords ? raw[entry] : logistic(raw[entry]);
    return entry <= kBoxY ? head.scale_x_y * value - (head.scale_x_y - 1) / 2 : value;
}

STOKER_INLINE Box slot_box(const YoloHead& head, const HeadGrid& grid, const Slot& slot, const float* raw) {
    const Anchor anchor = head.anchors[head.mask[slot.mask_index]];
    const float w = head.new_coords ? 4 * raw[kBoxW] * raw[kBoxW] : bounded_exp(raw[kBoxW]);
    const float h = head.new_coords ? 4 * raw[kBoxH] * raw[kBoxH] : bounded_exp(raw[kBoxH]);
    return {(slot.column + slot_output(head, raw, kBoxX)) / grid.columns,
            (slot.row + slot_output(head, raw, kBoxY)) / grid.rows, w * anchor.w / grid.input_width,
            h * anchor.h / grid.input_height};
}

}  // namespace stoker
