#pragma once

#include "stoker/backend/backend.h"
#include "stoker/model/model.h"

namespace stoker {

struct MemoryRequest {
    DataType type = DataType::f32;
    bool with_validation = false;
    /// Refuses, where it would otherwise change `subdivisions`.
    bool strict = false;
};

/// Returns the device memory that training takes at its most demanding size. If that is more than is free,
/// raises the model's subdivisions, keeping its batch, and says so; or throws if nothing fits.
size_t fit_to_memory(Backend& backend, Model& model, const MemoryRequest& request);

}  // namespace stoker
