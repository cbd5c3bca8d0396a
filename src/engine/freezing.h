#pragma once

#include <vector>

#include "stoker/model/model.h"

// What the per-layer training keys (stopbackward, dont_update and the others) come to.

namespace stoker {

/// How many layers, from the first, never change at all.
int frozen_layers(const Model& model);

/// The layer with which the backward pass of this iteration ends.
int first_backward_layer(const Model& model, int iteration);

/// They cover the trainable parameters in order.
std::vector<ParameterSegment> parameter_segments(const Model& model);

}  // namespace stoker
