#include "stoker/eval/nms.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "eval/centre_index.h"

namespace stoker {
namespace {

/// Which boxes each box would suppress.
///
/// An untrained network claims every box for every class, and comparing all pairs in each class would
/// take minutes for one image. But the geometry is the same for all classes, so it is worked out once
/// for a box, when it is first kept, and only among the boxes that are near enough to matter.
class Rivals {
public:
    Rivals(const std::vector<Box>& boxes, const NmsRule& rule)
        : boxes_(boxes), rule_(rule), index_(boxes), known_(boxes.size()) {}

    const std::vector<int>& of(int box) {
        std::optional<std::vector<int>>& rivals = known_[box];
        return rivals ? *rivals : rivals.emplace(search(boxes_[box]));
    }

private:
    // For an IoU above t, the areas differ by less than a factor of t, and the centres by less than
    // (1 - t) / 2t of either box's side. A slightly lower t covers the rounding.
    std::vector<int> search(const Box& box) const {
        const float t = 0.99F * rule_.threshold;
        const float reach_x = box.w * (1 - t) / (2 * t), reach_y = box.h * (1 - t) / (2 * t);
        const float least_area = box.area() * t, most_area = box.area() / t;

        std::vector<int> rivals;
        index_.around(box.x, box.y, reach_x, reach_y, [&](const CentreIndex::Centre& other) {
            if (other.area >= least_area && other.area <= most_area && suppresses(box, boxes_[other.box]))
                rivals.push_back(other.box);
        });
        return rivals;
    }

    /// The IoU goes first because it is cheap, and rules out most pairs.
    bool suppresses(const Box& a, const Box& b) const {
        return iou(a, b) > rule_.threshold && rule_.measure(a, b) > rule_.threshold;
    }

    const std::vector<Box>& boxes_;
    NmsRule rule_;
    CentreIndex index_;
    std::vector<std::optional<std::vector<int>>> known_;
};

}  // namespace

void suppress_overlaps(Detections& found, const NmsRule& rule) {
    Rivals rivals(found.boxes, rule);
    std::vector<int> suppressed_in_class(found.boxes.size(), -1);
    for (int class_id = 0; class_id < std::ssize(found.by_class); ++class_id) {
        std::vector<Detection>& ranked = found.by_class[class_id];
        std::sort(ranked.begin(), ranked.end(),
                  [](const Detection& a, const Detection& b) { return ranks_before(a, b); });
        size_t kept = 0;
        for (const Detection detection : ranked) {
            if (suppressed_in_class[detection.box] == class_id) continue;
            for (const int rival : rivals.of(detection.box)) suppressed_in_class[rival] = class_id;
            ranked[kept++] = detection;
        }
        ranked.resize(kept);
    }
}

void suppress_across_classes(Detections& found, const NmsRule& rule) {
    std::vector<int> best_class(found.boxes.size(), -1);
    std::vector<float> best_score(found.boxes.size());
    for (int class_id = 0; class_id < std::ssize(found.by_class); ++class_id) {
        for (const auto [box, score] : found.by_class[class_id]) {
            if (best_class[box] >= 0 && score <= best_score[box]) continue;
            best_class[box] = class_id;
            best_score[box] = score;
        }
        found.by_class[class_id].clear();
    }
    Detections objects{std::move(found.boxes), std::vector<std::vector<Detection>>(1)};
    for (int box = 0; box < std::ssize(best_class); ++box) {
        if (best_class[box] >= 0) objects.by_class[0].push_back({box, best_score[box]});
    }
    suppress_overlaps(objects, rule);
    found.boxes = std::move(objects.boxes);
    for (const Detection& kept : objects.by_class[0]) found.by_class[best_class[kept.box]].push_back(kept);
}

}  // namespace stoker
