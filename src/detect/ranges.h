#pragma once

#include <functional>

#include "detect/calibration_images.h"
#include "stoker/backend/backend.h"
#include "stoker/model/calibration.h"

namespace stoker {

/// The gains, ranges and bias shifts that suit the images, with every layer in integers. `on_progress` is
/// called twice for each image.
Calibration measure_ranges(Backend& backend, const Model& model, const Parameters& parameters,
                           CalibrationImages& images, const std::function<void()>& on_progress);

}  // namespace stoker
