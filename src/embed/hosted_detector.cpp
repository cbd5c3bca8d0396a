#include "stoker/embed/hosted_detector.h"

#include <algorithm>
#include <tuple>

#include "stoker/base/error.h"
#include "stoker/detect/calibrate.h"
#include "stoker/detect/class_names.h"
#include "stoker/model/weights.h"

namespace stoker {
namespace {

std::vector<FoundObject> objects_in(const Detections& found, Size picture) {
    const auto place = [](float fraction, int side) { return std::clamp(fraction, 0.F, 1.F) * side; };
    std::vector<FoundObject> objects;
    for (int class_id = 0; class_id < std::ssize(found.by_class); ++class_id) {
        for (const Detection& claim : found.by_class[class_id]) {
            const Box& box = found.boxes[claim.box];
            objects.push_back({class_id, claim.score, place(box.left(), picture.width),
                               place(box.top(), picture.height), place(box.right(), picture.width),
                               place(box.bottom(), picture.height)});
        }
    }
    std::ranges::stable_sort(objects, std::greater(), &FoundObject::score);
    return objects;
}

}  // namespace

void check_argument(std::string_view name, double value, double least, double most) {
    if (value >= least && value <= most) return;
    throw UsageError(fmt::format("{} must be from {} to {}, and is {:g}", name, least, most, value));
}

HostedDetector::HostedDetector(const HostedOptions& options) : listener_(options.listener) {
    check_argument("threads", options.detector.device.threads, 0, 1024);
    check_argument("batch", options.detector.batch, 0, 1024);
    const auto open = [&] {
        const Model model = read_detector(options.cfg, {CfgUse::detection});
        if (!options.names.empty()) names_ = read_names_file(options.names, model);
        while (std::ssize(names_) < model.classes) names_.push_back(std::to_string(names_.size()));
        DetectorOptions wanted = options.detector;
        if (options.int8) wanted.int8 = calibration_for(options.weights);
        detector_ = std::make_unique<Detector>(model, read_complete_weights(options.weights, model), wanted);
    };
    worker_.run(open, listener_);
}

HostedDetector::~HostedDetector() {
    try {
        worker_.run([this] { detector_.reset(); });  // a GPU is that thread's current one
    } catch (...) {
        std::ignore = detector_.release();  // a fork() has caught it half-way through a call
    }
}

void HostedDetector::use(const std::function<void(Detector&)>& job) {
    worker_.run([&] { job(*detector_); }, listener_);
}

HostedDetector::Result HostedDetector::detect(std::span<const Picture> pictures, const DetectionRule& rule) {
    check_argument("threshold", rule.score_above, 0, 1);
    check_argument("nms_threshold", rule.nms_threshold, 0, 1);
    Result result;
    std::vector<Pixels> pixels;
    for (const Picture& picture : pictures) {
        if (const auto* given = std::get_if<Pixels>(&picture)) pixels.push_back(*given);
    }
    use([&](Detector& detector) {
        // prepare() would copy a picture that is to be cut into tiles.
        if (pixels.size() < pictures.size()) return detect_prepared(pictures, rule, result);
        const std::vector<Detections> found = detector.detect(pixels, rule);
        for (size_t i = 0; i < found.size(); ++i)
            result.pictures.push_back(objects_in(found[i], pixels[i].view.size()));
        result.forward_seconds = detector.forward_seconds();
    });
    return result;
}

void HostedDetector::detect_prepared(std::span<const Picture> pictures, const DetectionRule& rule,
                                     Result& result) {
    std::vector<Size> sizes;
    const auto next = [&]() -> const DetectorInput* {
        input_.clear();
        while (sizes.size() < pictures.size() && std::ssize(input_.placements) < detector_->batch()) {
            std::visit([this](const auto& source) { detector_->prepare(source, input_); },
                       pictures[sizes.size()]);
            sizes.push_back(input_.placements.back().original);
        }
        return input_.placements.empty() ? nullptr : &input_;
    };
    detector_->detect_all(next, rule, [&](const std::vector<Detections>& found) {
        for (const Detections& one : found)
            result.pictures.push_back(objects_in(one, sizes[result.pictures.size()]));
        result.forward_seconds += detector_->forward_seconds();
    });
}

}  // namespace stoker
