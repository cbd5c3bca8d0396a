#pragma once

#include <vector>

#include "stoker/model/model.h"

// What the per-layer training keys (stopbackward, dont_update and the others) come to.

namespace stoker {

/// How many layers, from the first, never change at all.
int frozen_layers(const Model& model);

/// The layer with which the backward pass of this iteration ends.
int first_backward_layer(const Model& model, int iteration);

/// How many parameters, from the first, no update ever changes.
size_t fixed_parameters(const Model& model);

/// They cover the other trainable parameters in order, and count from the first of those.
std::vector<ParameterSegment> parameter_segments(const Model& model);

}  // namespace stoker
