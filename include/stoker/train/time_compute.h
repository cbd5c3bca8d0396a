#pragma once

#include "stoker/backend/backend.h"
#include "stoker/model/model.h"

namespace stoker {

class StepProfile;

/// Images per second of the training step alone, at the cfg's size, on one made-up batch. A profile gets the
/// parts of the timed steps.
double time_compute(Backend& backend, const Model& model, DataType type, double seconds,
                    StepProfile* profile = nullptr);

}  // namespace stoker
