#include "stoker/eval/nms.h"

#include <algorithm>
#include <cmath>

#include "stoker/base/random.h"
#include "support/support.h"

namespace stoker::test {
namespace {

using Kept = std::vector<int>;

Kept kept_boxes(const std::vector<Detection>& detections) {
    Kept kept;
    for (const Detection& detection : detections) kept.push_back(detection.box);
    return kept;
}

Kept by_comparing_all_pairs(const std::vector<Box>& boxes, std::vector<Detection> detections,
                            const NmsRule& rule) {
    std::sort(detections.begin(), detections.end(), ranks_before);
    Kept kept;
    for (const Detection& detection : detections) {
        const auto covers = [&](int box) {
            return rule.measure(boxes[box], boxes[detection.box]) > rule.threshold;
        };
        if (std::none_of(kept.begin(), kept.end(), covers)) kept.push_back(detection.box);
    }
    return kept;
}

/// A crowd with many equal scores, and some boxes that are empty or enormous.
Detections random_crowd(Random& random) {
    Detections found{.by_class = std::vector<std::vector<Detection>>(3)};
    const auto side = [&] {
        if (random.below(30) == 0) return random.coin() ? 0.F : 1e15F;
        return std::exp(random.uniform(-2.5F, 0));
    };
    for (int box = 0; box < 400; ++box) {
        found.boxes.push_back({random.uniform(), random.uniform(), side(), side()});
        for (auto& detections : found.by_class) {
            if (random.below(4) > 0) detections.push_back({box, random.between(1, 50) / 50.F});
        }
    }
    return found;
}

Kept kept_of_two(float shift, const NmsRule& rule) {
    Detections found{{{0.5F, 0.5F, 0.2F, 0.2F}, {0.5F + shift, 0.5F, 0.2F, 0.2F}}, {{{0, 0.6F}, {1, 0.9F}}}};
    suppress_overlaps(found, rule);
    return kept_boxes(found.by_class[0]);
}

TEST_CASE("NMS keeps what a comparison of all pairs keeps") {
    Random random(7);
    for (const NmsKind kind : {NmsKind::plain, NmsKind::greedy, NmsKind::diou}) {
        for (const float threshold : {0.1F, 0.45F, 0.6F}) {
            const NmsRule rule{kind, 0.9F, threshold};
            const Detections before = random_crowd(random);
            Detections after = before;
            suppress_overlaps(after, rule);
            for (size_t c = 0; c < before.by_class.size(); ++c) {
                CHECK(after.by_class[c].size() < before.by_class[c].size());
                CHECK(kept_boxes(after.by_class[c]) ==
                      by_comparing_all_pairs(before.boxes, before.by_class[c], rule));
            }
        }
    }
}

TEST_CASE("NMS across classes is that of one class with each box's best claim") {
    Random random(8);
    const Detections before = random_crowd(random);
    std::vector<Detection> best;
    for (const std::vector<Detection>& claims : before.by_class)
        best.insert(best.end(), claims.begin(), claims.end());
    std::erase_if(best, [&](const Detection& claim) { return before.boxes[claim.box].area() == 0; });
    Kept expected = by_comparing_all_pairs(before.boxes, best, {}), kept;
    Detections after = before;
    suppress_across_classes(after, {});
    for (const std::vector<Detection>& claims : after.by_class) {
        for (const Detection& claim : claims) {
            if (after.boxes[claim.box].area() > 0) kept.push_back(claim.box);
        }
    }
    std::ranges::sort(expected);
    std::ranges::sort(kept);
    CHECK(kept == expected);
}

TEST_CASE("each kind of NMS has its own measure") {
    // The IoU is 0.538 and S/D is 0.0335, so DIoU(0.6) is 0.408 and DIoU(1) is 0.505.
    constexpr float kShift = 0.06F;
    CHECK(kept_of_two(kShift, {NmsKind::plain}) == Kept{1});
    CHECK(kept_of_two(kShift, {NmsKind::greedy, 1}) == Kept{1, 0});
    CHECK(kept_of_two(kShift, {NmsKind::diou, 0.6F}) == Kept{1, 0});
    CHECK(kept_of_two(kShift, {NmsKind::diou, 1}) == Kept{1});
}

}  // namespace
}  // namespace stoker::test
