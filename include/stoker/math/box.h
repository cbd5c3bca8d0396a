#pragma once

#include <cmath>
#include <cstdint>

#include "stoker/math/scalar.h"

namespace stoker {

/// Centre and size, as fractions of the image.
struct Box {
    float x = 0, y = 0, w = 0, h = 0;

    STOKER_INLINE float left() const { return x - w / 2; }
    STOKER_INLINE float right() const { return x + w / 2; }
    STOKER_INLINE float top() const { return y - h / 2; }
    STOKER_INLINE float bottom() const { return y + h / 2; }
    STOKER_INLINE float area() const { return w * h; }
};

/// A labelled object.
struct Truth {
    Box box;
    int32_t class_id = 0;
};

/// What every overlap measure is made of.
struct Overlap {
    float inner_w, inner_h;  ///< Of the intersection; negative if the boxes are apart.
    float outer_w, outer_h;  ///< Of the smallest box around both.
    float centre_distance2;

    STOKER_INLINE Overlap(const Box& a, const Box& b)
        : inner_w(smaller(a.right(), b.right()) - larger(a.left(), b.left())),
          inner_h(smaller(a.bottom(), b.bottom()) - larger(a.top(), b.top())),
          outer_w(larger(a.right(), b.right()) - smaller(a.left(), b.left())),
          outer_h(larger(a.bottom(), b.bottom()) - smaller(a.top(), b.top())),
          centre_distance2((a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y)) {}

    STOKER_INLINE bool apart() const { return inner_w <= 0 || inner_h <= 0; }
    STOKER_INLINE float intersection() const { return apart() ? 0 : inner_w * inner_h; }
    STOKER_INLINE float diagonal2() const { return outer_w * outer_w + outer_h * outer_h; }
};

STOKER_INLINE float iou(const Box& a, const Box& b) {
    const float intersection = Overlap(a, b).intersection();
    return intersection > 0 ? intersection / (a.area() + b.area() - intersection) : 0;
}

STOKER_INLINE float giou(const Box& a, const Box& b) {
    const Overlap overlap(a, b);
    const float outer = overlap.outer_w * overlap.outer_h;
    const float joint = a.area() + b.area() - overlap.intersection();
    return iou(a, b) - (outer > 0 ? (outer - joint) / outer : 0);
}

/// Darknet's DIoU has an exponent that the paper's lacks.
STOKER_INLINE float diou(const Box& a, const Box& b, float beta = 0.6F) {
    const Overlap overlap(a, b);
    const float diagonal2 = overlap.diagonal2();
    return iou(a, b) - (diagonal2 > 0 ? powf(overlap.centre_distance2 / diagonal2, beta) : 0);
}

/// CIoU's comparison of two aspect ratios.
struct AspectTerm {
    static constexpr float kFourOverPiSquared = 0.405284735F;
    float angle, penalty, weight;

    STOKER_INLINE AspectTerm(const Box& box, const Box& truth, float their_iou)
        : angle(atanf(truth.w / truth.h) - atanf(box.w / box.h)),
          penalty(kFourOverPiSquared * angle * angle),
          weight(penalty / (1 - their_iou + penalty + 1e-6F)) {}
};

STOKER_INLINE float ciou(const Box& a, const Box& b) {
    const AspectTerm aspect(a, b, iou(a, b));
    return diou(a, b, 1) - aspect.weight * aspect.penalty;
}

enum class IouKind : int32_t { iou, giou, diou, ciou };

STOKER_INLINE float overlap_measure(IouKind kind, const Box& a, const Box& b) {
    switch (kind) {
        case IouKind::giou: return giou(a, b);
        case IouKind::diou: return diou(a, b);
        case IouKind::ciou: return ciou(a, b);
        default: return iou(a, b);
    }
}

}  // namespace stoker
