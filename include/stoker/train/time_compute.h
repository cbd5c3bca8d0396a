#pragma once

#include "stoker/backend/backend.h"
#include "stoker/model/model.h"

namespace stoker {

/// Images per second of the training step alone, at the cfg's size, on one made-up batch.
double time_compute(Backend& backend, const Model& model, DataType type, double seconds);

}  // namespace stoker
