#include "backend/cpu/kernels.h"
#include "backend/cpu/kernels/activation.h"
#include "stoker/math/aligned_deltas.h"

namespace stoker::STOKER_LEVEL {
namespace {

constexpr float kLaneNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

/// `value` in the first `count` lanes, and `rest` in the others.
STOKER_INLINE Vector first_lanes(Vector value, ptrdiff_t count, float rest) {
    return where_above(static_cast<float>(count), load_vector(kLaneNumbers), value, rest);
}

/// For x up to about 0. Results below e^-60 are left at that, so that no product of them is subnormal.
STOKER_INLINE Vector decayed(Vector x) {
    return exponential(larger(x, -60.F));
}

STOKER_INLINE float largest_of(const float* row, int count) {
    Vector largest = row[0];
    for_each_vector(count, [&](ptrdiff_t i, auto lanes) {
        largest = larger(largest, first_lanes(lanes.load(row + i), count - i, row[0]));
    });
    float lanes[kLanes];
    store_vector(lanes, largest);
    for (int half = kLanes / 2; half > 0; half /= 2) {
        for (int i = 0; i < half; ++i) lanes[i] = stoker::larger(lanes[i], lanes[i + half]);
    }
    return lanes[0];
}

STOKER_INLINE float mean_bin(const float* raw, int bins) {
    const float largest = largest_of(raw, bins);
    Vector total = 0.F, moment = 0.F;
    for_each_vector(bins, [&](ptrdiff_t i, auto lanes) {
        const Vector weights = first_lanes(decayed(lanes.load(raw + i) - largest), bins - i, 0);
        total = total + weights;
        moment = multiply_add(weights, load_vector(kLaneNumbers) + static_cast<float>(i), moment);
    });
    return sum_of_lanes(moment) / sum_of_lanes(total);
}

Distances distances(const float* raw, int reg_max) {
    float sides[4];
    for (ptrdiff_t side = 0; side < 4; ++side) sides[side] = mean_bin(raw + side * reg_max, reg_max);
    return {sides[0], sides[1], sides[2], sides[3]};
}

float background(const AlignedScale& scale, size_t image, float factor) {
    constexpr int kChunk = 128;
    const DetectHead head = scale.head;
    double cost = 0;
    for (int first = 0; first < head.classes; first += kChunk) {
        const int count = stoker::smaller(kChunk, head.classes - first);
        const float* weights = scale.class_weights + first;
        float costs[kChunk] = {}, object_deltas[kChunk] = {};
        for (int cell = 0; cell < scale.cells(); ++cell) {
            const float* raw = scale.raw + scale.offset(image, cell);
            float* delta = scale.delta + scale.offset(image, cell);
            if (first == 0) memset(delta, 0, head.first_class() * sizeof(float));
            const float against = ScoreOdds::against_object(head, raw);
            const float* logits = raw + head.first_class() + first;
            float* class_deltas = delta + head.first_class() + first;
            STOKER_SIMD
            for (int k = 0; k < count; ++k) {
                costs[k] += ScoreOdds(against, logits[k]).loss();
                object_deltas[k] = weights[k] * ScoreOdds(against, logits[k]).object_delta();
                class_deltas[k] = factor * weights[k] * ScoreOdds(against, logits[k]).class_delta();
            }
            if (!head.objectness) continue;
            Vector sum = 0.F;
            for (int k = 0; k < count; k += kLanes)
                sum = sum + first_lanes(load_vector(object_deltas + k), count - k, 0);
            delta[head.box_channels()] += factor * sum_of_lanes(sum);
        }
        for (int k = 0; k < count; ++k) cost += weights[k] * costs[k];
    }
    return factor * static_cast<float>(cost);
}

float softmax(float* row, int count, float scale) {
    const float largest = largest_of(row, count);
    Vector sums = 0.F;
    for_each_vector(count, [&](ptrdiff_t i, auto lanes) {
        const Vector weights = decayed((lanes.load(row + i) - largest) * scale);
        lanes.store(row + i, weights);
        sums = sums + first_lanes(weights, count - i, 0);
    });
    const float sum = sum_of_lanes(sums), inverse = 1 / sum;
    for_each_vector(count,
                    [&](ptrdiff_t i, auto lanes) { lanes.store(row + i, lanes.load(row + i) * inverse); });
    return largest * scale + logf(sum);
}

void softmax_backward(float* row, int count, float scale, float log_sum, float* deltas) {
    Vector sums = 0.F;
    for_each_vector(count, [&](ptrdiff_t i, auto lanes) {
        const Vector weights = decayed(multiply_add(lanes.load(row + i), scale, -log_sum));
        lanes.store(row + i, weights);
        sums = multiply_add(first_lanes(weights, count - i, 0), lanes.load(deltas + i), sums);
    });
    const float mean = sum_of_lanes(sums);
    for_each_vector(count, [&](ptrdiff_t i, auto lanes) {
        lanes.store(deltas + i, (lanes.load(deltas + i) - mean) * lanes.load(row + i) * scale);
    });
}

}  // namespace

ExponentialKernels exponential_kernels() {
    return {{distances, background}, softmax, softmax_backward};
}

}  // namespace stoker::STOKER_LEVEL
