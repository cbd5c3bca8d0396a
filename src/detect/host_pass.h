#pragma once

#include <span>
#include <vector>

#include "stoker/detect/detector.h"

namespace stoker {

/// Detects in whole pictures on a CPU, batch by batch. The threads that run the network also share the
/// resizing before it and the decoding after it. `values` is room for the input, and `seconds` gets the
/// network's time.
std::vector<Detections> detect_on_host(Backend& backend, Predictor& predictor,
                                       std::span<const Pixels> pictures, const DetectionRule& rule,
                                       std::vector<float>& values, double& seconds);

}  // namespace stoker
