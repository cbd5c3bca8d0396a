#pragma once

#include <array>
#include <map>

#include "stoker/eval/map.h"

namespace stoker {

/// What became of a detection or a label.
enum class Fate {
    correct,
    duplicate,    ///< A second box on an object that was found.
    wrong_class,  ///< It would match an object of another class.
    loose,        ///< It touches an object of its class, but overlaps it too little.
    background,
    missed,  ///< A label that no correct detection has.
};

struct Mark {
    Fate fate;
    Box box;
    int class_id;
    float score = 0;
};

struct MarkedImage {
    size_t index = 0;  ///< In the set.
    int correct = 0, false_detections = 0, missed = 0;
    std::vector<Mark> marks;

    int mistakes() const { return false_detections + missed; }
};

/// Sorts the detections above MapOptions::thresh by what is wrong with them. Its sums are MapResult's.
class Mistakes {
public:
    /// In the confusion matrix, the class of what has no label, or no detection.
    static constexpr int kNothing = -1;
    static constexpr size_t kWorstImages = 12;

    explicit Mistakes(const MapOptions& options) : options_(options) {}

    void add_image(size_t index, const Detections& found, const ImageLabels& labels);

    int64_t count(Fate fate) const { return counts_[static_cast<size_t>(fate)]; }
    /// By the class of the label, then that of the detection. Each label and each detection counts once.
    const std::map<std::pair<int, int>, int64_t>& confusion() const { return confusion_; }
    /// The most mistakes first. An image without any is never among them.
    const std::vector<MarkedImage>& worst_images() const { return worst_; }

private:
    void keep_if_bad(MarkedImage image);

    MapOptions options_;
    std::array<int64_t, 6> counts_{};
    std::map<std::pair<int, int>, int64_t> confusion_;
    std::vector<MarkedImage> worst_;
};

}  // namespace stoker
