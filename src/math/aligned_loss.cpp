#include "stoker/math/aligned_loss.h"

#include <algorithm>
#include <span>

#include "stoker/math/aligned_deltas.h"

namespace stoker {
namespace {

constexpr Box kNotDecoded{0, 0, -1, -1};

std::span<const AlignedScale> scales_of(const AlignedLoss& loss) {
    return {loss.scales, static_cast<size_t>(loss.scale_count)};
}

template <typename Visitor>
void for_each_candidate(const AlignedLoss& loss, const AlignedObject& object, Visitor visit) {
    for (const AlignedScale& scale : scales_of(loss)) {
        const CellRange range = object.candidates(scale);
        for (int row = range.top; row < range.top + range.rows; ++row) {
            for (int column = range.left; column < range.left + range.columns; ++column)
                visit(scale, row * scale.grid.columns + column);
        }
    }
}

const AlignedScale& scale_with(const AlignedLoss& loss, int cell) {
    return *(std::ranges::upper_bound(scales_of(loss), cell, {}, &AlignedScale::first_cell) - 1);
}

Box decode(const AlignedScale& scale, size_t image, int cell, const AlignedLoops& loops) {
    const float* raw = scale.raw + scale.offset(image, cell);
    const Box box = scale.head.reg_max > 1
                        ? box_around(scale.grid, cell, loops.distances(raw, scale.head.reg_max))
                        : cell_box(scale.head, scale.grid, cell, raw);
    return in_pixels(box, scale.width(), scale.height());
}

/// Only a cell that is picked twice has to ask all the objects.
void claim_picks(const AlignedLoss& loss, size_t image, int truth) {
    for (const Pick& pick : std::span(loss.picks(image, truth), loss.topk)) {
        if (pick.cell < 0) return;
        const AlignedScale& scale = scale_with(loss, pick.cell);
        const int cell = pick.cell - scale.first_cell;
        Claim& claim = loss.claims(image)[pick.cell];
        claim = claim.truth < 0 ? AlignedObject(loss, image, truth).claim(scale, cell)
                                : settle_claim(loss, image, scale, cell);
    }
}

Distances plain_distances(const float* raw, int reg_max) {
    return cell_distances(raw, reg_max);
}

float plain_background(const AlignedScale& scale, size_t image, float factor) {
    const DetectHead& head = scale.head;
    double cost = 0;
    for (int cell = 0; cell < scale.cells(); ++cell) {
        const float* raw = scale.raw + scale.offset(image, cell);
        float* delta = scale.delta + scale.offset(image, cell);
        std::fill_n(delta, head.box_channels(), 0.F);
        if (head.objectness) delta[head.box_channels()] = factor * background_object_delta(scale, raw);
        const float against = ScoreOdds::against_object(head, raw);
        for (int k = 0; k < head.classes; ++k) {
            const ScoreOdds score(against, raw[head.first_class() + k]);
            delta[head.first_class() + k] = factor * scale.class_weights[k] * score.class_delta();
            cost += scale.class_weights[k] * score.loss();
        }
    }
    return factor * static_cast<float>(cost);
}

}  // namespace

float assign_image(const AlignedLoss& loss, size_t image, const AlignedLoops& loops) {
    const int truths = loss.truth_counts[image];
    Box* boxes = loss.boxes(image);
    std::fill_n(boxes, loss.cells, kNotDecoded);
    for (int truth = 0; truth < truths; ++truth) {
        const AlignedObject object(loss, image, truth);
        Pick* picks = loss.picks(image, truth);
        std::fill_n(picks, loss.topk, Pick{});
        for_each_candidate(loss, object, [&](const AlignedScale& scale, int cell) {
            Box& box = boxes[scale.first_cell + cell];
            if (box.w == kNotDecoded.w) box = decode(scale, image, cell, loops);
            object.consider(scale, cell, picks);
        });
    }

    std::fill_n(loss.claims(image), loss.cells, Claim{});
    for (int truth = 0; truth < truths; ++truth) claim_picks(loss, image, truth);

    Winnings* winnings = loss.winnings(image);
    std::fill_n(winnings, truths, Winnings{});
    for (int cell = 0; cell < loss.cells; ++cell) {
        const Claim& claim = loss.claims(image)[cell];
        if (claim.truth >= 0) winnings[claim.truth].add(claim);
    }
    float sum = 0;
    for (const Winnings& won : std::span(winnings, truths)) sum += summed_targets(won);
    return sum;
}

HeadFigures learn_image(const AlignedLoss& loss, const AlignedScale& scale, size_t image, float target_sum,
                        const AlignedLoops& loops) {
    const float factor = loss_factor(loss, target_sum);
    const float background = loops.background(scale, image, factor * scale.rule.cls_normalizer);
    HeadFigures figures{.score_cost = background, .class_cost = background};
    for (int cell = 0; cell < scale.cells(); ++cell) {
        const float target = cell_target(loss, image, scale.first_cell + cell);
        if (target != 0) figures.add(AssignedCell(loss, scale, image, cell, target * factor).learn());
    }
    return figures;
}

void compute_aligned_loss(const AlignedLoss& loss) {
    constexpr AlignedLoops kLoops{plain_distances, plain_background};
    float target_sum = 0;
    for (int image = 0; image < loss.images; ++image) target_sum += assign_image(loss, image, kLoops);
    for (const AlignedScale& scale : scales_of(loss)) {
        *scale.figures = {};
        for (int image = 0; image < loss.images; ++image)
            scale.figures->add(learn_image(loss, scale, image, target_sum, kLoops));
    }
}

}  // namespace stoker
