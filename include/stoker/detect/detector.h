#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "stoker/detect/device.h"
#include "stoker/eval/pass.h"

namespace stoker {

using CalibrationSource = std::function<std::shared_ptr<const Calibration>(const Model&, const Parameters&)>;

struct DetectorOptions {
    DeviceOptions device;
    DataType precision = DataType::f32;
    int batch = 1;            ///< The pictures of one forward pass; 0 suits the device and its memory.
    bool letter_box = false;  ///< Keeps the aspect ratio, whatever the cfg says.
    // Without these, the cfg's keys of the same names decide.
    std::optional<bool> tile{};
    std::optional<float> tile_scale{};
    int most_batch = 0;        ///< Unless it is 0, a limit on what suits the device.
    bool float_input = false;  ///< For a caller who feeds predictor() values that are no 8-bit pixels.
    /// With it, a CPU computes in INT8 and a GPU in fp16, whatever `precision` says. Only a CPU asks it.
    CalibrationSource int8{};
};

/// The model as those options change it. Throws for a `tile_scale` that no cfg may have.
Model with_options(Model model, const DetectorOptions& options);

/// Pictures as the network takes them. One that is cleared and used again allocates nothing.
struct DetectorInput {
    std::vector<float> values;
    std::vector<uint8_t> bytes;         ///< In place of the values, for a GPU that takes them so.
    std::vector<Placement> placements;  ///< One for each picture.
    std::vector<Image> tiled;           ///< Only with tiles: each picture, to be cut as its turn comes.

    /// Adds the pictures of another, which gives up its `tiled`.
    void append(DetectorInput& other, const InputFormat& format);
    void clear() {
        placements.clear();
        tiled.clear();
    }
};

/// A trained network on its device: pixels in, boxes out. The boxes are fractions of their picture.
/// Detectors share nothing, so each may have a thread of its own. After an Error, the next call works.
class Detector {
public:
    Detector(const Path& cfg, const Path& weights, const DetectorOptions& options = {});
    Detector(const Model& model, const Parameters& parameters, const DetectorOptions& options);

    const Model& model() const { return predictor_->model(); }
    int batch() const { return predictor_->batch(); }

    const InputFormat& format() const { return format_; }
    /// With the model's own threshold.
    DetectionRule default_rule() const { return {default_threshold(model())}; }

    // The pixels are read where they lie.
    Detections detect(Pixels pixels, const DetectionRule& rule);
    std::vector<Detections> detect(std::span<const Pixels> pictures, const DetectionRule& rule);

    // The same in two stages, for any number of pictures. Other threads may prepare while one detects.
    void prepare(Pixels pixels, DetectorInput& input) const;
    /// Returns the picture if it was decoded whole and in colour, and `input` did not take it. Otherwise, an
    /// empty image.
    Image prepare(const Path& file, DetectorInput& input) const;
    std::vector<Detections> detect(const DetectorInput& input, const DetectionRule& rule);

    /// Takes inputs from `next` until that gives null, and gives what was found in each to `use`, in order. A
    /// GPU is sent the next input while it works on the last, so `use` may lag by one. An input need last
    /// only until `next` is called again.
    void detect_all(const std::function<const DetectorInput*()>& next, const DetectionRule& rule,
                    const std::function<void(std::vector<Detections>)>& use);

    /// How long the latest detect() waited for the network, or detect_all() for the input that is being used.
    double forward_seconds() const { return forward_seconds_; }
    /// For passes over a whole set.
    Predictor& predictor() { return *predictor_; }

private:
    class Batches;

    Detector(const Model& model, const Path& weights, const DetectorOptions& options);

    Detections detect_in_tiles(Pixels pixels, const DetectionRule& rule);
    void add_whole(Pixels pixels, Size original, DetectorInput& input) const;

    std::unique_ptr<Backend> backend_;
    std::unique_ptr<Predictor> predictor_;
    InputFormat format_;
    DetectorInput own_input_;
    Image shrunk_;
    double forward_seconds_ = 0;
};

}  // namespace stoker
