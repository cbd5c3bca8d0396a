#pragma once

#include "stoker/math/aligned_loss.h"

// Which cell learns which object, in three steps that a back end runs one after another:
//
// 1. An object's candidates are the cells of all scales whose centres lie in its box. It picks the `topk`
//    with the best alignment, which is sqrt(score) * CIoU^6 of what the cell predicts.
// 2. A cell that several objects have picked goes to the one that it overlaps most, of all that cover it.
// 3. The target of an object's best cell is the best CIoU among its cells, and the others' are less, in
//    proportion to their alignment.

namespace stoker {

/// Less overlap counts as this much. Else an object that no cell finds yet, as is the lot of the smallest,
/// would have targets of 0 and never be learnt.
constexpr float kLeastOverlap = 0.05F;

/// In pixels, with sides that the slopes of CIoU can be divided by.
STOKER_INLINE Box in_pixels(const Box& box, float across, float down) {
    constexpr float kLeastSide = 0.25F;
    return {box.x * across, box.y * down, larger(box.w * across, kLeastSide),
            larger(box.h * down, kLeastSide)};
}

STOKER_INLINE Box truth_in_pixels(const AlignedLoss& loss, size_t image, int truth) {
    const HeadGrid& grid = loss.scales[0].grid;
    return in_pixels(loss.truths[image * loss.max_truths + truth].box, grid.input_width, grid.input_height);
}

STOKER_INLINE float alignment_of(float score, float overlap) {
    const float counted = larger(overlap, float{kLeastOverlap}), square = counted * counted;
    const float alignment = sqrtf(score) * (square * square * square);
    return is_finite(alignment) ? alignment : 1;  // such a cell is picked, so that the loss shows it
}

/// A rectangle of one scale's cells.
struct CellRange {
    int left, top, columns, rows;

    STOKER_INLINE int count() const { return columns * rows; }
    STOKER_INLINE int cell(const HeadGrid& grid, int index) const {
        return (top + index / columns) * grid.columns + left + index % columns;
    }
    STOKER_INLINE bool holds(int column, int row) const {
        return column >= left && column < left + columns && row >= top && row < top + rows;
    }
};

/// One object of one image.
class AlignedObject {
public:
    STOKER_INLINE AlignedObject(const AlignedLoss& loss, size_t image, int truth)
        : loss_(loss), image_(image), truth_(truth), box_(truth_in_pixels(loss, image, truth)) {}

    /// A side counts as two of the finest cells at least, so that even the smallest object has candidates.
    STOKER_INLINE CellRange candidates(const AlignedScale& scale) const {
        const HeadGrid& grid = scale.grid;
        const Box& box = loss_.truths[image_ * loss_.max_truths + truth_].box;
        const float across = larger(box.w / 2, 1.F / loss_.most_columns);
        const float down = larger(box.h / 2, 1.F / loss_.most_rows);
        const int left = first_after(box.x - across, grid.columns),
                  top = first_after(box.y - down, grid.rows);
        return {left, top, larger(end_before(box.x + across, grid.columns) - left, 0),
                larger(end_before(box.y + down, grid.rows) - top, 0)};
    }

    /// Puts one of its candidates among `picks`, if it is good enough.
    STOKER_INLINE void consider(const AlignedScale& scale, int cell, Pick* picks) const {
        const Box& box = loss_.boxes(image_)[scale.first_cell + cell];
        // Most fail on a bound that costs less: no score is above 1, and no CIoU above the IoU.
        const float bound = iou(box, box_), to_beat = picks[loss_.topk - 1].alignment;
        if (alignment_of(1, bound) < to_beat) return;
        const float own_score = score(scale, cell);
        if (alignment_of(own_score, bound) < to_beat) return;
        offer({alignment_of(own_score, ciou(box, box_)), scale.first_cell + cell}, picks, loss_.topk);
    }

    STOKER_INLINE Claim claim(const AlignedScale& scale, int cell) const {
        const float overlap = ciou(loss_.boxes(image_)[scale.first_cell + cell], box_);
        return {truth_, alignment_of(score(scale, cell), overlap), overlap};
    }

    /// The order in which picks are offered does not change which are kept.
    static STOKER_INLINE void offer(const Pick& pick, Pick* picks, int count) {
        int place = count;
        for (; place > 0 && pick.beats(picks[place - 1]); --place) {
            if (place < count) picks[place] = picks[place - 1];
        }
        if (place < count) picks[place] = pick;
    }

private:
    /// Of so many cells across the image, the first whose centre lies beyond an edge, and the end of those
    /// before.
    static STOKER_INLINE int first_after(float edge, int cells) {
        return static_cast<int>(floorf(clamped(edge, 0.F, 1.F) * cells + 0.5F));
    }
    static STOKER_INLINE int end_before(float edge, int cells) {
        return static_cast<int>(ceilf(clamped(edge, 0.F, 1.F) * cells - 0.5F));
    }

    STOKER_INLINE float score(const AlignedScale& scale, int cell) const {
        return cell_score(scale.head, scale.raw + scale.offset(image_, cell),
                          loss_.truths[image_ * loss_.max_truths + truth_].class_id);
    }

    const AlignedLoss& loss_;
    size_t image_;
    int truth_;
    Box box_;
};

/// The second step, for one cell.
STOKER_INLINE Claim settle_claim(const AlignedLoss& loss, size_t image, const AlignedScale& scale, int cell) {
    const int column = cell % scale.grid.columns, row = cell / scale.grid.columns;
    int pickers = 0;
    Claim of_picker, closest;
    for (int truth = 0; truth < loss.truth_counts[image]; ++truth) {
        const AlignedObject object(loss, image, truth);
        if (!object.candidates(scale).holds(column, row)) continue;
        const Claim claim = object.claim(scale, cell);
        if (closest.truth < 0 || claim.overlap > closest.overlap) closest = claim;
        const Pick* picks = loss.picks(image, truth);
        for (int place = 0; place < loss.topk; ++place) {
            if (picks[place].cell != scale.first_cell + cell) continue;
            ++pickers;
            of_picker = claim;
        }
    }
    return pickers > 1 ? closest : of_picker;
}

/// The target of an object's best cell.
STOKER_INLINE float best_target(const Winnings& won) {
    return larger(won.best_overlap, float{kLeastOverlap});
}

/// Of all of an object's cells.
STOKER_INLINE float summed_targets(const Winnings& won) {
    if (won.best_alignment <= 0) return 0;
    return best_target(won) * (won.alignment_sum / won.best_alignment);
}

/// 0 for background. `cell` counts through all scales.
STOKER_INLINE float cell_target(const AlignedLoss& loss, size_t image, int cell) {
    const Claim& claim = loss.claims(image)[cell];
    if (claim.truth < 0) return 0;
    const Winnings& won = loss.winnings(image)[claim.truth];
    if (won.best_alignment <= 0) return 0;
    return best_target(won) * (claim.alignment / won.best_alignment);
}

}  // namespace stoker
