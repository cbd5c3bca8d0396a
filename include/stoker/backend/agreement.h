#pragma once

#include <span>
#include <string>
#include <vector>

#include "stoker/backend/backend.h"

// How a contest compares two results.

namespace stoker {

/// The pixels at the start, the middle and the end of a floating-point tensor. It waits for the device.
std::vector<float> sample_values(Backend& backend, const Tensor& tensor);

/// Empty if the root mean square of the differences is within `tolerance` of the expected values' own, and no
/// single one is far off.
std::string disagreement(std::span<const float> expected, std::span<const float> found, double tolerance);

}  // namespace stoker
