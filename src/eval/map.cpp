#include "stoker/eval/map.h"

#include <algorithm>
#include <functional>

#include "stoker/base/error.h"

namespace stoker {
namespace {

double ratio(double part, double whole) {
    return whole > 0 ? part / whole : 0;
}

std::vector<Box> boxes_of_class(std::span<const Truth> truths, size_t class_id) {
    std::vector<Box> boxes;
    for (const Truth& truth : truths) {
        if (static_cast<size_t>(truth.class_id) == class_id) boxes.push_back(truth.box);
    }
    return boxes;
}

struct Match {
    int truth = -1;
    float overlap = 0;
};

Match best_match(const Box& box, const std::vector<Box>& truths, float iou_thresh) {
    Match best{.overlap = iou_thresh};
    for (size_t i = 0; i < truths.size(); ++i) {
        const float overlap = iou(box, truths[i]);
        if (overlap > best.overlap) best = {static_cast<int>(i), overlap};
    }
    return best;
}

/// Entry i is the highest precision at any recall of i + 1 truths or more.
///
/// Precision peaks only at true detections, so the false ones, of which there can be millions, are
/// counted between them and never sorted. A false one that ties with a true one is ranked first:
/// no threshold could separate the two, and the order of the images then has no effect.
std::vector<double> precision_envelope(std::vector<float> true_scores,
                                       const std::vector<float>& false_scores) {
    std::sort(true_scores.begin(), true_scores.end(), std::greater<>());
    std::vector<int64_t> false_just_before(true_scores.size() + 1);
    for (const float score : false_scores) {
        const auto next = std::lower_bound(true_scores.begin(), true_scores.end(), score, std::greater<>());
        ++false_just_before[next - true_scores.begin()];
    }

    std::vector<double> envelope(true_scores.size());
    int64_t ranked = 0;
    for (size_t i = 0; i < envelope.size(); ++i) {
        ranked += false_just_before[i] + 1;
        envelope[i] = ratio(i + 1, ranked);
    }
    for (size_t i = envelope.size(); i > 1; --i) envelope[i - 2] = std::max(envelope[i - 2], envelope[i - 1]);
    return envelope;
}

double average_precision(const std::vector<double>& envelope, int64_t truths, int points) {
    double sum = 0;
    if (points == 0) {
        for (const double precision : envelope) sum += precision;
        return ratio(sum, truths);
    }
    const int64_t intervals = points - 1;
    for (int64_t point = 0; point < points; ++point) {
        const size_t needed = std::max<int64_t>(1, (point * truths + intervals - 1) / intervals);
        if (needed > envelope.size()) break;
        sum += envelope[needed - 1];
    }
    return sum / points;
}

}  // namespace

double MatchCounts::precision() const {
    return ratio(true_positives, true_positives + false_positives);
}

double MatchCounts::recall() const {
    return ratio(true_positives, truths);
}

double MatchCounts::f1() const {
    return ratio(2 * precision() * recall(), precision() + recall());
}

double MatchCounts::average_iou() const {
    return ratio(iou_sum, true_positives + false_positives);
}

MapAccumulator::MapAccumulator(int classes, const MapOptions& options)
    : options_(options), tallies_(classes) {
    if (options.points < 0 || options.points == 1) {
        fail("-points is {}; use 0 for the whole curve, or 2 or more (11 for VOC 2007, 101 for COCO)",
             options.points);
    }
}

void MapAccumulator::add_image(const Detections& found, std::span<const Truth> truths,
                               std::span<const Truth> difficult) {
    ++images_;
    for (size_t class_id = 0; class_id < tallies_.size(); ++class_id) {
        Tally& tally = tallies_[class_id];
        const std::vector<Box> wanted = boxes_of_class(truths, class_id);
        const std::vector<Box> excused = boxes_of_class(difficult, class_id);
        std::vector<bool> taken(wanted.size());
        tally.counts.truths += std::ssize(wanted);

        for (const Detection& detection : found.by_class.at(class_id)) {
            const Box& box = found.boxes[detection.box];
            const bool counted = detection.score > options_.thresh;
            const Match match = best_match(box, wanted, options_.iou_thresh);
            if (match.truth >= 0 && !taken[match.truth]) {
                taken[match.truth] = true;
                tally.true_scores.push_back(detection.score);
                tally.counts.true_positives += counted;
                if (counted) tally.counts.iou_sum += match.overlap;
            } else if (match.truth >= 0 || best_match(box, excused, options_.iou_thresh).truth < 0) {
                tally.false_scores.push_back(detection.score);
                tally.counts.false_positives += counted;
            }
        }
    }
}

MapResult MapAccumulator::result() const {
    MapResult result{.options = options_, .images = images_};
    for (const Tally& tally : tallies_) {
        const double ap = average_precision(precision_envelope(tally.true_scores, tally.false_scores),
                                            tally.counts.truths, options_.points);
        result.classes.push_back({ap, tally.counts});
        result.map += ap;
        result.detections += std::ssize(tally.true_scores) + std::ssize(tally.false_scores);
        result.total.truths += tally.counts.truths;
        result.total.true_positives += tally.counts.true_positives;
        result.total.false_positives += tally.counts.false_positives;
        result.total.iou_sum += tally.counts.iou_sum;
    }
    result.map = ratio(result.map, tallies_.size());
    return result;
}

}  // namespace stoker
