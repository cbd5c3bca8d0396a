#include "stoker/eval/nms.h"

#include <algorithm>
#include <cmath>
#include <optional>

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
        : boxes_(boxes), rule_(rule), known_(boxes.size()) {
        by_x_.reserve(boxes.size());
        for (const Box& box : boxes)
            by_x_.push_back({box.x, box.y, box.area(), static_cast<int>(by_x_.size())});
        std::sort(by_x_.begin(), by_x_.end(), [](const Centre& a, const Centre& b) { return a.x < b.x; });
    }

    const std::vector<int>& of(int box) {
        std::optional<std::vector<int>>& rivals = known_[box];
        return rivals ? *rivals : rivals.emplace(search(boxes_[box]));
    }

private:
    struct Centre {
        float x, y, area;
        int box;
    };

    // For an IoU above t, the areas differ by less than a factor of t, and the centres by less than
    // (1 - t) / 2t of either box's side. A slightly lower t covers the rounding.
    std::vector<int> search(const Box& box) const {
        const float t = 0.99F * rule_.threshold;
        const float reach_x = box.w * (1 - t) / (2 * t), reach_y = box.h * (1 - t) / (2 * t);
        const float least_area = box.area() * t, most_area = box.area() / t;

        std::vector<int> rivals;
        auto other = std::partition_point(by_x_.begin(), by_x_.end(),
                                          [&](const Centre& centre) { return centre.x < box.x - reach_x; });
        for (; other != by_x_.end() && other->x <= box.x + reach_x; ++other) {
            const bool close = std::abs(other->y - box.y) <= reach_y && other->area >= least_area &&
                               other->area <= most_area;
            if (close && suppresses(box, boxes_[other->box])) rivals.push_back(other->box);
        }
        return rivals;
    }

    /// The IoU goes first because it is cheap, and rules out most pairs.
    bool suppresses(const Box& a, const Box& b) const {
        return iou(a, b) > rule_.threshold && rule_.measure(a, b) > rule_.threshold;
    }

    const std::vector<Box>& boxes_;
    NmsRule rule_;
    std::vector<Centre> by_x_;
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

}  // namespace stoker
