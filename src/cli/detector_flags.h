#pragma once

#include "cli/command.h"
#include "cli/device_flags.h"
#include "cli/loader_flags.h"
#include "stoker/base/progress_bar.h"
#include "stoker/detect/detector.h"
#include "stoker/image/draw.h"

// What the verbs that run a trained detector have in common.

namespace stoker {

/// Declares CFG, WEIGHTS, and the flags of the device and of tiles. Use it after parsing.
class DetectorFlags {
public:
    explicit DetectorFlags(Command& command, CfgUse use = CfgUse::scoring);

    /// Reads the cfg when first asked.
    const Model& model();

    /// `few_frames` is for video, whose batches lie in memory at their full size.
    enum class Batch { one_image, few_frames, best_for_device };
    /// Reads the weights, and opens the device.
    Detector open(Batch batch, bool letter_box = false);

    const Path& weights() const { return weights_; }
    int threads() const { return device_.threads(); }

private:
    const Command& command_;
    CfgUse use_;
    Path cfg_, weights_;
    DeviceFlags device_;
    bool tile_ = false, no_tile_ = false;
    std::optional<float> tile_scale_;
    std::optional<Model> model_;
};

/// What one pass over a set needs, from the flags. It shows the pass's progress while it lives.
struct PassSetup {
    PassSetup(const DetectorFlags& network, const LoaderFlags& loader, const Dataset& images);

    ImageCache cache;
    ProgressBar bar;
    PassOptions options;
};

/// -skip_classes
class SkippedClasses {
public:
    explicit SkippedClasses(Command& command);
    SkippedClasses(const SkippedClasses&) = delete;

    /// Call after parsing. Throws UsageError unless each is one of the model's.
    void read(const Model& model);
    std::span<const int> classes() const { return classes_; }

private:
    std::string text_;
    std::vector<int> classes_;
};

/// Declares DATA, and -names, which can take its place. Make it before DetectorFlags.
class NameFlags {
public:
    /// Without `takes_data` there is only -names, and the default is COCO's names.
    explicit NameFlags(Command& command, bool takes_data = true);
    NameFlags(const NameFlags&) = delete;

    /// Call after parsing. There is one name for each class.
    std::vector<std::string> read(const Model& model) const;

private:
    bool takes_data_;
    Path data_, names_;
};

/// What to report and how to draw it: -thresh, -nms, -agnostic_nms, -skip_classes, -letter_box, -ext_output
/// and -thin_boxes. Use it after parsing.
class DetectionFlags {
public:
    /// `usual_threshold` holds if neither -thresh nor the cfg gives one.
    explicit DetectionFlags(Command& command, float usual_threshold = 0.25F);

    /// Valid while this object lives. Throws UsageError for a class that the model lacks.
    DetectionRule rule(const Model& model);
    bool letter_box() const { return letter_box_; }
    bool ext_output() const { return ext_output_; }
    BoxStyle style() const { return thin_boxes_ ? BoxStyle::thin : BoxStyle::labelled; }

private:
    float usual_threshold_;
    std::optional<float> threshold_;
    float nms_threshold_ = DetectionRule{0}.nms_threshold;
    bool agnostic_ = false, letter_box_ = false, ext_output_ = false, thin_boxes_ = false;
    SkippedClasses skipped_;
};

}  // namespace stoker
