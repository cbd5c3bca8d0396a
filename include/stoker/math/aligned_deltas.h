#pragma once

#include "stoker/math/aligned_assignment.h"
#include "stoker/math/iou_gradient.h"

// The loss of aligned_loss.h and its deltas, which are the true derivatives with the targets held fixed. The
// cross entropy is linear in its target. So all cells are first computed as background, in one plain sweep,
// and the few that have an object then add what their target changes.

namespace stoker {

/// log(1 + x) to about 2e-7, for x from 0 up. Unlike the C library's, compilers vectorise it.
STOKER_INLINE float log_one_plus(float x) {
    // 1 + x = 2^n * (1 + f), with 1 + f within a factor sqrt(2) of 1.
    const uint32_t bits = bits_of(1 + x), n = (bits - 0x3f3504f3U) >> 23;
    const float f = x > 0.4F ? float_from_bits(bits - (n << 23)) - 1 : x;
    const float z = f / (2 + f), square = z * z;
    const float series = 2 + square * (2.F / 3 + square * (2.F / 5 + square * (2.F / 7)));
    return z * series + 0.693147181F * static_cast<float>(static_cast<int32_t>(n));
}

/// (1 - p) / p for p = logistic(x), within limits that let two be multiplied.
STOKER_INLINE float odds_against(float x) {
    return bounded_exp(-clamped(x, -40.F, 40.F));
}

/// One class's score p at one cell: the product of two logistics. Nothing here takes 1 - p, which would
/// round.
class ScoreOdds {
public:
    /// Of a cell's objectness. Without one the object is certain.
    static STOKER_INLINE float against_object(const DetectHead& head, const float* raw) {
        return head.objectness ? odds_against(raw[head.box_channels()]) : 0;
    }

    STOKER_INLINE ScoreOdds(float against_object, float class_logit)
        : a_(against_object), b_(odds_against(class_logit)), odds_(1 / (a_ + b_ + a_ * b_)) {}

    // With a target of 0.
    STOKER_INLINE float loss() const { return log_one_plus(odds_); }
    STOKER_INLINE float class_delta() const { return -odds_ * b_ / (1 + b_); }
    STOKER_INLINE float object_delta() const { return -odds_ * (a_ / (1 + a_)); }

    // What each unit of a target adds to those.
    STOKER_INLINE float target_loss() const { return -logf(odds_); }
    STOKER_INLINE float target_class_delta() const { return odds_ * b_ * (1 + a_); }
    STOKER_INLINE float target_object_delta() const { return odds_ * a_ * (1 + b_); }

private:
    float a_, b_, odds_;  ///< Against the object, against the class, and p / (1 - p).
};

/// What every loss and delta of a mini-batch is multiplied by.
STOKER_INLINE float loss_factor(const AlignedLoss& loss, float target_sum) {
    return static_cast<float>(loss.images) / larger(target_sum, 1.F);
}

/// The objectness delta of a cell as background, before any factor.
STOKER_INLINE float background_object_delta(const AlignedScale& scale, const float* raw) {
    const float against = ScoreOdds::against_object(scale.head, raw);
    float sum = 0;
    for (int k = 0; k < scale.head.classes; ++k)
        sum += scale.class_weights[k] * ScoreOdds(against, raw[scale.head.first_class() + k]).object_delta();
    return sum;
}

/// Turns the deltas of a cell from those of background into those of its object.
class AssignedCell {
public:
    /// `weight` is the cell's target times the loss's factor.
    STOKER_INLINE AssignedCell(const AlignedLoss& loss, const AlignedScale& scale, size_t image, int cell,
                               float weight)
        : scale_(scale),
          raw_(scale.raw + scale.offset(image, cell)),
          delta_(scale.delta + scale.offset(image, cell)),
          cell_(cell),
          weight_(weight),
          box_(loss.boxes(image)[scale.first_cell + cell]) {
        const int truth = loss.claims(image)[scale.first_cell + cell].truth;
        truth_ = {truth_in_pixels(loss, image, truth), loss.truths[image * loss.max_truths + truth].class_id};
    }

    /// The figures are what it adds to those of background.
    STOKER_INLINE HeadFigures learn() const {
        const float class_cost = learn_class();
        return {learn_box(), class_cost, iou(box_, truth_.box), 1, class_cost};
    }

private:
    STOKER_INLINE float learn_class() const {
        const DetectHead& head = scale_.head;
        const int channel = head.first_class() + truth_.class_id;
        const float weight = weight_ * scale_.rule.cls_normalizer * scale_.class_weights[truth_.class_id];
        const ScoreOdds score(ScoreOdds::against_object(head, raw_), raw_[channel]);
        delta_[channel] += weight * score.target_class_delta();
        if (head.objectness) delta_[head.box_channels()] += weight * score.target_object_delta();
        return weight * score.target_loss();
    }

    STOKER_INLINE float learn_box() const {
        const float weight = weight_ * scale_.rule.iou_normalizer, width = scale_.width(),
                    height = scale_.height();
        const Box pull = stretched(IouGradient(BoxLoss::ciou, box_, truth_.box).slopes, weight * width,
                                   weight * height);  // for a move of one cell
        const float cost = weight * (1 - ciou(box_, truth_.box));
        if (scale_.head.box_coding == BoxCoding::centre) {
            delta_[kBoxX] = pull.x;
            delta_[kBoxY] = pull.y;
            delta_[kBoxW] = pull.w * box_.w / width;
            delta_[kBoxH] = pull.h * box_.h / height;
            return cost;
        }
        const HeadGrid& grid = scale_.grid;
        const int column = cell_ % grid.columns, row = cell_ / grid.columns;
        const float x = column + 0.5F, y = row + 0.5F;
        const Box goal = stretched(truth_.box, 1 / width, 1 / height);
        return cost + learn_side(0, pull.w - pull.x / 2, x - goal.left(), grid.columns) +
               learn_side(1, pull.h - pull.y / 2, y - goal.top(), grid.rows) +
               learn_side(2, pull.w + pull.x / 2, goal.right() - x, grid.columns) +
               learn_side(3, pull.h + pull.y / 2, goal.bottom() - y, grid.rows);
    }

    /// `pull` is CIoU's delta for the distance. Returns the distance's own loss: with bins the distribution
    /// focal loss, a cross entropy with the two bins around the goal, and else its error as a share of the
    /// image.
    STOKER_INLINE float learn_side(ptrdiff_t side, float pull, float goal, int cells) const {
        const int bins = scale_.head.reg_max;
        const float weight = weight_ * scale_.rule.dfl_normalizer / 4;
        if (bins == 1) {
            const float error = goal - raw_[side];
            delta_[side] = pull + copysignf(weight / cells, error);
            return weight * fabsf(error) / cells;
        }
        const BinShares shares(raw_ + side * bins, bins);
        float* delta = delta_ + side * bins;
        for (int bin = 0; bin < bins; ++bin)
            delta[bin] = shares[bin] * (pull * (bin - shares.mean()) - weight);
        const float within = clamped(goal, 0.F, bins - 1.01F);
        const int below = static_cast<int>(within);
        const float above_share = within - below;
        delta[below] += weight * (1 - above_share);
        delta[below + 1] += weight * above_share;
        return -weight *
               ((1 - above_share) * shares.logarithm(below) + above_share * shares.logarithm(below + 1));
    }

    const AlignedScale& scale_;
    const float* raw_;
    float* delta_;
    int cell_;
    float weight_;
    Box box_;      ///< In pixels,
    Truth truth_;  ///< and so is this.
};

}  // namespace stoker
