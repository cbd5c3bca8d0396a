#include "stoker/eval/mistakes.h"

#include <algorithm>
#include <functional>

#include "eval/matcher.h"

namespace stoker {
namespace {

constexpr float kTouching = 0.1F;

/// The truth, of those that `may_be` allows, that overlaps `box` most and by more than `least`.
template <typename Filter>
std::optional<size_t> nearest_truth(const Box& box, std::span<const Truth> truths, float least,
                                    Filter may_be) {
    std::optional<size_t> nearest;
    for (size_t i = 0; i < truths.size(); ++i) {
        const float overlap = iou(box, truths[i].box);
        if (overlap <= least || !may_be(i)) continue;
        nearest = i;
        least = overlap;
    }
    return nearest;
}

Fate fate_of_unmatched(const Box& box, int class_id, std::span<const Truth> truths, float iou_thresh) {
    const auto same_class = [&](size_t i) { return truths[i].class_id == class_id; };
    if (nearest_truth(box, truths, iou_thresh, std::not_fn(same_class))) return Fate::wrong_class;
    return nearest_truth(box, truths, kTouching, same_class) ? Fate::loose : Fate::background;
}

}  // namespace

void Mistakes::add_image(size_t index, const Detections& found, const ImageLabels& labels) {
    const std::span<const Truth> truths = labels.truths;
    MarkedImage image{index};
    std::vector<bool> is_found(truths.size());
    for (int class_id = 0; class_id < std::ssize(found.by_class); ++class_id) {
        Matcher matcher(labels, class_id, options_.iou_thresh);
        for (const Detection& detection : found.by_class[class_id]) {
            if (detection.score <= options_.thresh) break;
            const Box& box = found.boxes[detection.box];
            const Matcher::Match match = matcher.judge(box);
            if (match.verdict == Matcher::Verdict::excused) continue;
            Fate fate = match.verdict == Matcher::Verdict::correct ? Fate::correct : Fate::duplicate;
            if (match.verdict == Matcher::Verdict::unmatched)
                fate = fate_of_unmatched(box, class_id, truths, options_.iou_thresh);
            if (fate == Fate::correct) is_found[match.truth] = true;
            ++(fate == Fate::correct ? image.correct : image.false_detections);
            image.marks.push_back({fate, box, class_id, detection.score});
        }
    }

    // An object that was not found is taken for the surest other class that lies on it.
    std::ranges::stable_sort(image.marks, std::greater(), &Mark::score);
    std::vector<bool> is_placed = is_found;
    for (const Mark& mark : image.marks) {
        int label = mark.fate == Fate::correct ? mark.class_id : kNothing;
        if (mark.fate == Fate::wrong_class) {
            if (const auto truth = nearest_truth(mark.box, truths, options_.iou_thresh,
                                                 [&](size_t i) { return !is_placed[i]; })) {
                is_placed[*truth] = true;
                label = truths[*truth].class_id;
            }
        }
        ++confusion_[{label, mark.class_id}];
    }
    for (size_t i = 0; i < truths.size(); ++i) {
        if (!is_placed[i]) ++confusion_[{truths[i].class_id, kNothing}];
        if (is_found[i]) continue;
        image.marks.push_back({Fate::missed, truths[i].box, truths[i].class_id});
        ++image.missed;
    }
    for (const Mark& mark : image.marks) ++counts_[static_cast<size_t>(mark.fate)];
    keep_if_bad(std::move(image));
}

void Mistakes::keep_if_bad(MarkedImage image) {
    if (image.mistakes() == 0) return;
    const auto place =
        std::ranges::upper_bound(worst_, image.mistakes(), std::greater(), &MarkedImage::mistakes);
    worst_.insert(place, std::move(image));
    if (worst_.size() > kWorstImages) worst_.pop_back();
}

}  // namespace stoker
