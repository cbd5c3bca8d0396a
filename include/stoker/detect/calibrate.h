#pragma once

#include <functional>

#include "stoker/detect/detector.h"
#include "stoker/model/calibration.h"

namespace stoker {

struct CalibrationOptions {
    int images = 100;  ///< At most so many, taken evenly from the set.
    /// A layer stays in floating point if it alone causes more drift than this; a large one may cause more.
    float tolerance = 0.025F;
    int threads = 0;  ///< 0 is every usable core.
    /// Called after each forward pass. It may throw to abandon the work.
    std::function<void()> on_progress{};
};

struct Calibrated {
    Calibration calibration;
    size_t images = 0;
    /// How far INT8's scores and boxes are from those of FP32 on these images: 0 for none, 1 for all.
    double drift = 0;
};

/// It needs no labels, and runs on the CPU. Throws if none of the images can be read.
Calibrated calibrate(const Model& model, const Parameters& parameters, const Dataset& images,
                     const CalibrationOptions& options = {});

/// For DetectorOptions::int8: the calibration beside the weights. If there is none for them, it makes and
/// keeps one from the training images of `data`. If that is empty or has none, it throws an Error that says
/// what to run.
CalibrationSource calibration_for(Path weights, Path data = {}, CalibrationOptions options = {});

/// Sets the options for INT8 on a CPU, which alone asks for the calibration. On a GPU it says that it takes
/// fp16.
void choose_int8(Backend& backend, const std::function<std::shared_ptr<const Calibration>()>& calibration,
                 PredictorOptions& options);

}  // namespace stoker
