#pragma once

#include <variant>

#include "stoker/math/dense_loss.h"
#include "stoker/math/region_loss.h"
#include "stoker/math/yolo_loss.h"

namespace stoker {

/// The losses that need only one slot at a time. A back end runs any of them by its compute().
using SlotRule = std::variant<YoloRule, GaussianRule, DenseRule, RegionRule>;

/// Such a loss's operands for a mini-batch. The pointers are to the memory of whatever computes it.
struct SlotOperands {
    AnchorHead head;
    HeadGrid grid;
    const float* class_weights = nullptr;
    const Truth* truths = nullptr;  ///< [images][max_truths]
    const int32_t* truth_counts = nullptr;
    int64_t max_truths = 0;
    const int64_t* images_seen = nullptr;  ///< Without it, any warm-up is over.

    STOKER_INLINE int slots() const { return grid.rows * grid.columns * head.mask_count; }

    /// `raw` and `delta` point to slot number `slot` of the image.
    STOKER_INLINE SlotTask task(size_t image, int slot, const float* raw, float* delta) const {
        return {head,
                grid,
                slot_at(head, grid, slot),
                raw,
                delta,
                truths + image * max_truths,
                truth_counts[image],
                class_weights,
                images_seen != nullptr ? *images_seen : INT64_MAX};
    }
};

/// All slots of one image, on the host. `raw` and `delta` point to that image.
HeadFigures compute_image(const SlotRule& rule, const SlotOperands& operands, size_t image, const float* raw,
                          float* delta);

}  // namespace stoker
