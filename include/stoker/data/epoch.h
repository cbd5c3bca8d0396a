#pragma once

#include "stoker/config/augment_settings.h"
#include "stoker/data/dataset.h"

namespace stoker {

/// How many samples show as much as one image of the set does. That is 1, or with `tile` the number of inputs
/// that cover a photo, going by the headers of a few. An epoch has that many samples for each image.
double samples_per_image(const Dataset& dataset, const AugmentSettings& augment, Size input);

}  // namespace stoker
