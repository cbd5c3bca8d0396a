#pragma once

#include "stoker/train/replica_group.h"

namespace stoker {

struct MemoryRequest {
    DataType type = DataType::f32;
    bool with_validation = false;
    /// Refuses, where it would otherwise change `subdivisions`.
    bool strict = false;
    size_t kept_back = 0;
    int sharers = 1;  ///< The replicas that take from the same memory.
};

/// The host memory that each replica's snapshots and checkpoints take.
size_t checkpoint_memory(const Model& model);

/// Returns the device memory that training takes at its most demanding size. If that is more than is free,
/// raises the model's subdivisions, keeping its batch, and says so; or throws if nothing fits.
size_t fit_to_memory(Backend& backend, Model& model, const MemoryRequest& request);

/// The same on every device of a run, which all get the subdivisions that the tightest needs.
size_t fit_to_memory(const Machines& machines, Model& model, MemoryRequest request);

}  // namespace stoker
