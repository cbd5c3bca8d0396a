#include "stoker/eval/map.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>

#include "eval/matcher.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

double ratio(double part, double whole) {
    return whole > 0 ? part / whole : 0;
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

std::vector<double> sample(const std::vector<double>& envelope, int64_t truths, int points) {
    std::vector<double> precisions(points);
    const int64_t intervals = points - 1;
    for (int64_t point = 0; point < points; ++point) {
        const size_t needed = std::max<int64_t>(1, (point * truths + intervals - 1) / intervals);
        if (needed > envelope.size()) break;
        precisions[point] = envelope[needed - 1];
    }
    return precisions;
}

double sum_of(const std::vector<double>& values) {
    double sum = 0;
    for (const double value : values) sum += value;
    return sum;
}

double average_precision(const std::vector<double>& envelope, int64_t truths, int points) {
    return points == 0 ? ratio(sum_of(envelope), truths) : sum_of(sample(envelope, truths, points)) / points;
}

/// Multiples of 2^-24 add up in a double without rounding, so their order does not matter.
double summable(float overlap) {
    return std::ldexp(std::round(std::ldexp(overlap, 24)), -24);
}

/// Sorts by the bits, which also give a NaN a place.
double mean_in_fixed_order(std::vector<float> values) {
    std::ranges::sort(values, {}, [](float value) { return std::bit_cast<uint32_t>(value); });
    return sum_of({values.begin(), values.end()}) / std::ssize(values);
}

void append(std::vector<float>& values, const std::vector<float>& more) {
    values.insert(values.end(), more.begin(), more.end());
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

MatchCounts& MatchCounts::operator+=(const MatchCounts& other) {
    truths += other.truths;
    true_positives += other.true_positives;
    false_positives += other.false_positives;
    iou_sum += other.iou_sum;
    return *this;
}

MapAccumulator::MapAccumulator(int classes, const MapOptions& options)
    : options_(options), tallies_(classes) {
    if (options.points < 0 || options.points == 1) {
        fail("-points is {}; use 0 for the whole curve, or 2 or more (11 for VOC 2007, 101 for COCO)",
             options.points);
    }
}

void MapAccumulator::add_image(const Detections& found, const ImageLabels& labels) {
    ++images_;
    for (size_t class_id = 0; class_id < tallies_.size(); ++class_id) {
        Tally& tally = tallies_[class_id];
        Matcher matcher(labels, static_cast<int>(class_id), options_.iou_thresh);
        tally.counts.truths += static_cast<int64_t>(matcher.truths());
        for (const Detection& detection : found.by_class.at(class_id)) {
            const bool counted = detection.score > options_.thresh;
            const Matcher::Match match = matcher.judge(found.boxes[detection.box]);
            if (match.verdict == Matcher::Verdict::correct) {
                tally.true_scores.push_back(detection.score);
                tally.counts.true_positives += counted;
                if (counted) tally.counts.iou_sum += summable(match.overlap);
            } else if (match.verdict != Matcher::Verdict::excused) {
                tally.false_scores.push_back(detection.score);
                tally.counts.false_positives += counted;
            }
        }
    }
}

void MapAccumulator::merge(const MapAccumulator& other) {
    if (other.options_ != options_ || other.tallies_.size() != tallies_.size())
        fail("parts of the validation were made with different classes, -thresh or -iou_thresh");
    images_ += other.images_;
    append(losses_, other.losses_);
    for (size_t i = 0; i < tallies_.size(); ++i) {
        tallies_[i].counts += other.tallies_[i].counts;
        append(tallies_[i].true_scores, other.tallies_[i].true_scores);
        append(tallies_[i].false_scores, other.tallies_[i].false_scores);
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
        result.total += tally.counts;
    }
    result.map = ratio(result.map, tallies_.size());
    if (!losses_.empty()) result.loss = mean_in_fixed_order(losses_);
    return result;
}

std::vector<double> MapAccumulator::precision_curve(int class_id, int points) const {
    const Tally& tally = tallies_[class_id];
    return sample(precision_envelope(tally.true_scores, tally.false_scores), tally.counts.truths, points);
}

std::vector<MatchCounts> MapAccumulator::counts_above(int class_id, std::span<const float> thresholds) const {
    const Tally& tally = tallies_[class_id];
    // Entry i first counts the scores that pass just i thresholds, and then those that pass at least i.
    std::vector<MatchCounts> counts(thresholds.size() + 1, {.truths = tally.counts.truths});
    const auto passed = [&](float score) {
        return std::ranges::lower_bound(thresholds, score) - thresholds.begin();
    };
    for (const float score : tally.true_scores) ++counts[passed(score)].true_positives;
    for (const float score : tally.false_scores) ++counts[passed(score)].false_positives;
    for (size_t i = thresholds.size(); i > 0; --i) {
        counts[i - 1].true_positives += counts[i].true_positives;
        counts[i - 1].false_positives += counts[i].false_positives;
    }
    return {counts.begin() + 1, counts.end()};
}

}  // namespace stoker
