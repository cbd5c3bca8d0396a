#pragma once

#include <vector>

#include "stoker/eval/labels.h"

namespace stoker {

/// Darknet's rule for one class of one image: a detection is tied to the truth that it overlaps most, and
/// only the first that is tied to a truth is correct.
class Matcher {
public:
    enum class Verdict { correct, duplicate, unmatched, excused };
    struct Match {
        Verdict verdict = Verdict::unmatched;
        size_t truth = 0;  ///< Among all truths of the image.
        float overlap = 0;
    };

    Matcher(const ImageLabels& labels, int class_id, float iou_thresh)
        : labels_(labels), class_id_(class_id), iou_thresh_(iou_thresh) {
        for (size_t i = 0; i < labels.truths.size(); ++i) {
            if (labels.truths[i].class_id == class_id) wanted_.push_back({i});
        }
    }

    size_t truths() const { return wanted_.size(); }

    /// Call it by falling score.
    Match judge(const Box& box) {
        Wanted* best = nullptr;
        float most = iou_thresh_;
        for (Wanted& wanted : wanted_) {
            const float overlap = iou(box, labels_.truths[wanted.truth].box);
            if (!(overlap > most)) continue;
            best = &wanted;
            most = overlap;
        }
        if (best == nullptr)
            return {labels_.excuses(box, class_id_, iou_thresh_) ? Verdict::excused : Verdict::unmatched};
        const Verdict verdict = best->taken ? Verdict::duplicate : Verdict::correct;
        best->taken = true;
        return {verdict, best->truth, most};
    }

private:
    struct Wanted {
        size_t truth;
        bool taken = false;
    };

    const ImageLabels& labels_;
    int class_id_;
    float iou_thresh_;
    std::vector<Wanted> wanted_;
};

}  // namespace stoker
