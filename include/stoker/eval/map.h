#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "stoker/eval/detections.h"

namespace stoker {

struct MapOptions {
    float thresh = 0.25F;     ///< The score above which a detection counts as TP or FP. AP ignores it.
    float iou_thresh = 0.5F;  ///< The overlap above which a detection matches a truth.
    int points = 0;           ///< Recalls at which precision is sampled: 2 or more, or 0 for the whole curve.
};

/// Truths, and detections above MapOptions::thresh, of one class or of all.
struct MatchCounts {
    int64_t truths = 0;
    int64_t true_positives = 0;
    int64_t false_positives = 0;
    double iou_sum = 0;  ///< Over the true positives.

    int64_t false_negatives() const { return truths - true_positives; }
    // Each ratio is 0 where it has nothing to divide by.
    double precision() const;
    double recall() const;
    double f1() const;
    double average_iou() const;
};

struct ClassResult {
    double average_precision = 0;
    MatchCounts counts;
};

struct MapResult {
    MapOptions options;
    double map = 0;  ///< The mean over all classes: one without truths counts as 0.
    int64_t images = 0;
    int64_t detections = 0;
    MatchCounts total;
    std::vector<ClassResult> classes;
};

/// Matches detections with truths image by image, and keeps only their scores.
class MapAccumulator {
public:
    MapAccumulator(int classes, const MapOptions& options);

    /// `found` is in the order of ranks_before(), as NMS leaves it. A detection that matches only a
    /// `difficult` object is neither true nor false.
    void add_image(const Detections& found, std::span<const Truth> truths,
                   std::span<const Truth> difficult = {});
    MapResult result() const;

private:
    struct Tally {
        MatchCounts counts;
        std::vector<float> true_scores;
        std::vector<float> false_scores;
    };

    MapOptions options_;
    int64_t images_ = 0;
    std::vector<Tally> tallies_;
};

/// Darknet's report, to the character. `names` has one entry for each class.
std::string format_map_report(const MapResult& result, std::span<const std::string> names);
/// The same figures, unrounded, as one JSON object on one line.
std::string format_map_json(const MapResult& result, std::span<const std::string> names);

}  // namespace stoker
