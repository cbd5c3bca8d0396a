#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "stoker/eval/detections.h"
#include "stoker/eval/labels.h"
#include "stoker/image/image.h"

namespace stoker {

/// COCO's summary. A figure is empty if no label is of its size.
struct CocoResult {
    enum Figure {
        kAp,
        kAp50,
        kAp75,
        kApSmall,
        kApMedium,
        kApLarge,
        kAr1,
        kAr10,
        kAr100,
        kArSmall,
        kArMedium,
        kArLarge
    };

    std::array<std::optional<double>, 12> figures;
    /// mAP@[.5:.95] of each class. One without labels has none, and is left out of the means.
    std::vector<std::optional<double>> classes;
};

/// The COCO benchmark's measure for boxes, as pycocotools takes it from the file of `detector valid`.
class CocoAccumulator {
public:
    /// What became of one detection. Each mask has a bit for every pair of an object size and an overlap.
    struct Outcome {
        float score;
        uint16_t rank;  ///< Among those of its class and image.
        int32_t class_id;
        int64_t image_id;
        uint64_t is_true, is_false;
    };
    struct JudgedImage {
        std::vector<Outcome> outcomes;
        /// For each truth, its class and its area.
        std::vector<std::pair<int, double>> truths;
    };

    explicit CocoAccumulator(int classes) : tallies_(classes) {}

    /// `found` is in the order of ranks_before(). Of equal scores, that with the lower `image_id` ranks
    /// first.
    static JudgedImage judge(const Detections& found, const ImageLabels& labels, Size image,
                             int64_t image_id);
    void add(const JudgedImage& image);
    CocoResult result();

private:
    struct Tally {
        std::vector<Outcome> outcomes;
        std::array<int64_t, 4> truths{};  ///< Of any size, small, medium and large.
    };

    std::vector<Tally> tallies_;
};

/// The twelve lines of pycocotools, to the character.
std::string format_coco_report(const CocoResult& result);
/// The same figures, unrounded, as a JSON object.
std::string format_coco_json(const CocoResult& result);

}  // namespace stoker
