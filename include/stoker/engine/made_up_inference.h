#pragma once

#include <span>

#include "stoker/model/head.h"
#include "stoker/model/weights.h"

// For checking and timing inference without trained weights.

namespace stoker {

/// Random parameters under which the values of even a deep network stay within the range of fp16.
Parameters steady_parameters(const Model& model);

/// A threshold that about as many claims of the first image pass as would with trained weights. It needs the
/// heads' values.
float threshold_for_few(std::span<const HeadOutput> heads);

}  // namespace stoker
