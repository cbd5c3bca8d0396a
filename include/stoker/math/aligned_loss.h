#pragma once

#include <cstddef>

#include "stoker/math/detect_head.h"
#include "stoker/math/head_figures.h"

// The operands of the task-aligned loss (Feng et al., "TOOD", 2021, in the form that YOLOv8 gave it).
// aligned_assignment.h gives each cell its object and its target t, and aligned_deltas.h its loss:
//
//   cls_normalizer * H(t for the object's class and 0 for the others, scores)
//     + t * (iou_normalizer * (1 - CIoU) + dfl_normalizer * the distances' loss)
//
// with H the binary cross entropy. The sum over a mini-batch is divided by the mean of the images' summed
// targets, so it grows with the images, as all deltas do, and not with the objects in them.

namespace stoker {

constexpr int kMaxScales = 8, kMaxTopK = 32;

/// The names are the cfg's keys.
struct AlignedRule {
    float iou_normalizer = 7.5F, cls_normalizer = 0.5F, dfl_normalizer = 1.5F;
};

/// One head's part. Both tensors are dense.
struct AlignedScale {
    DetectHead head;
    AlignedRule rule;
    HeadGrid grid;
    int32_t first_cell = 0;  ///< The cells of all scales are numbered together.
    const float* class_weights = nullptr;
    const float* raw = nullptr;
    float* delta = nullptr;
    HeadFigures* figures = nullptr;

    STOKER_INLINE int cells() const { return grid.rows * grid.columns; }
    /// Of a cell, in pixels.
    STOKER_INLINE float width() const { return static_cast<float>(grid.input_width) / grid.columns; }
    STOKER_INLINE float height() const { return static_cast<float>(grid.input_height) / grid.rows; }
    /// Where one of its own cells starts in the tensors.
    STOKER_INLINE size_t offset(size_t image, int cell) const {
        return (image * cells() + cell) * head.channels();
    }
};

/// A cell that an object wants.
struct Pick {
    float alignment = -1;
    int32_t cell = -1;

    STOKER_INLINE bool beats(const Pick& other) const {
        return alignment > other.alignment || (alignment == other.alignment && cell < other.cell);
    }
};

/// The object that a cell learns.
struct Claim {
    int32_t truth = -1;
    float alignment = 0, overlap = 0;
};

/// Of the cells that an object has won.
struct Winnings {
    float best_alignment = 0, best_overlap = 0, alignment_sum = 0;

    STOKER_INLINE void add(const Winnings& other) {
        best_alignment = larger(best_alignment, other.best_alignment);
        best_overlap = larger(best_overlap, other.best_overlap);
        alignment_sum += other.alignment_sum;
    }
    STOKER_INLINE void add(const Claim& claim) {
        add(Winnings{claim.alignment, claim.overlap, claim.alignment});
    }
};

/// The pointers are to the memory of whatever computes it.
struct AlignedLoss {
    AlignedScale scales[kMaxScales] = {};
    int32_t scale_count = 0, cells = 0, most_columns = 0, most_rows = 0;  ///< add() counts them.
    int32_t images = 1, topk = 10;
    const Truth* truths = nullptr;  ///< [images][max_truths]
    const int32_t* truth_counts = nullptr;
    int32_t max_truths = 0;
    void* workspace = nullptr;

    void add(const AlignedScale& scale) {
        scales[scale_count] = scale;
        scales[scale_count++].first_cell = cells;
        cells += scale.cells();
        most_columns = larger(most_columns, scale.grid.columns);
        most_rows = larger(most_rows, scale.grid.rows);
    }

    STOKER_INLINE size_t workspace_bytes() const { return images * image_bytes(); }

    // One image's arrays in the workspace.

    /// What each cell predicts, in pixels. Only candidates need have one.
    STOKER_INLINE Box* boxes(size_t image) const {
        return reinterpret_cast<Box*>(static_cast<std::byte*>(workspace) + image * image_bytes());
    }
    STOKER_INLINE Claim* claims(size_t image) const { return reinterpret_cast<Claim*>(boxes(image) + cells); }
    STOKER_INLINE Winnings* winnings(size_t image) const {
        return reinterpret_cast<Winnings*>(claims(image) + cells);
    }
    /// An object's `topk`, the best first.
    STOKER_INLINE Pick* picks(size_t image, size_t truth) const {
        return reinterpret_cast<Pick*>(winnings(image) + max_truths) + truth * topk;
    }

private:
    STOKER_INLINE size_t image_bytes() const {
        return cells * (sizeof(Box) + sizeof(Claim)) + max_truths * (sizeof(Winnings) + topk * sizeof(Pick));
    }
};

// On the host.

/// The two loops that take nearly all the time, for a back end that has faster ones.
struct AlignedLoops {
    /// As cell_distances(), with more than one bin.
    Distances (*distances)(const float* raw, int reg_max);
    /// Writes one image's deltas as if it had no object, and returns that loss. Both are times `factor`.
    float (*background)(const AlignedScale& scale, size_t image, float factor);
};

/// Fills one image's part of the workspace, and returns the sum of its targets.
float assign_image(const AlignedLoss& loss, size_t image, const AlignedLoops& loops);
/// Writes one scale's deltas for one image, once all images have been assigned.
HeadFigures learn_image(const AlignedLoss& loss, const AlignedScale& scale, size_t image, float target_sum,
                        const AlignedLoops& loops);
/// All of it, plainly and on this thread.
void compute_aligned_loss(const AlignedLoss& loss);

}  // namespace stoker
