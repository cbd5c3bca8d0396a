#pragma once

#include "stoker/data/dataset.h"
#include "stoker/model/model.h"

namespace stoker {

/// Makes each untrained head predict how often the training set has an object in a slot, and of which
/// class. Otherwise the first hundreds of steps go on learning that nearly every slot is empty. Adds a
/// warning for each head that it cannot start so.
void start_heads_at_priors(const Model& model, const Dataset& images, Parameters& parameters,
                           Diagnostics& diagnostics);

}  // namespace stoker
