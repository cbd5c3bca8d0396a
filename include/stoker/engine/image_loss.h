#pragma once

#include "stoker/engine/predictor.h"

namespace stoker {

/// The loss of one image of a prediction, on the scale of StepResult::loss: its mean over a validation set
/// can be drawn beside the training loss. The truths are fractions of the network's input. As in training,
/// one that is smaller than a pixel is left out.
LossParts image_loss(const Model& model, std::span<const HeadOutput> heads, int image,
                     std::span<const Truth> truths);

}  // namespace stoker
