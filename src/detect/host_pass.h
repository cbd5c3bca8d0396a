#pragma once

#include <span>
#include <vector>

#include "stoker/detect/detector.h"

namespace stoker {

/// Detects in at most a batch of whole pictures on a CPU. The threads that run the network also share the
/// resizing before it and the decoding after it. `values` is room for the input. Adds to `found`, and returns
/// the network's seconds.
double detect_on_host(Backend& backend, Predictor& predictor, std::span<const Pixels> pictures,
                      const DetectionRule& rule, std::vector<float>& values, std::vector<Detections>& found);

}  // namespace stoker
