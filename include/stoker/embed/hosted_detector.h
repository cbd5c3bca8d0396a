#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "stoker/base/worker.h"
#include "stoker/detect/detector.h"

namespace stoker {

struct HostedOptions {
    Path cfg, weights;
    Path names;  ///< Empty to name each class by its number.
    DetectorOptions detector;
    Listener listener;
    bool int8 = false;  ///< With the calibration that lies beside the weights.
};

using Picture = std::variant<Pixels, Path>;

/// One class's claim on a box, which is in the picture's pixels and cut to its edges.
struct FoundObject {
    int class_id;
    float score;
    float left, top, right, bottom;
};

/// A Detector as the guest of another program: any thread may call it, and it computes on a Worker.
class HostedDetector {
public:
    explicit HostedDetector(const HostedOptions& options);
    ~HostedDetector();

    const Model& model() const { return detector_->model(); }
    const std::vector<std::string>& names() const { return names_; }
    DetectionRule default_rule() const { return detector_->default_rule(); }

    struct Result {
        std::vector<std::vector<FoundObject>> pictures;  ///< Each by falling score.
        double forward_seconds = 0;
    };
    /// Throws a UsageError for a rule that is out of range.
    Result detect(std::span<const Picture> pictures, const DetectionRule& rule);

    /// For any other use of the Detector.
    void use(const std::function<void(Detector&)>& job);

private:
    void detect_prepared(std::span<const Picture> pictures, const DetectionRule& rule, Result& result);

    Listener listener_;
    Worker worker_;
    std::unique_ptr<Detector> detector_;
    std::vector<std::string> names_;
    DetectorInput input_;
};

/// Throws a UsageError, which names the argument, unless the value is from `least` to `most`.
void check_argument(std::string_view name, double value, double least, double most);

}  // namespace stoker
