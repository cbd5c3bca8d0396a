#pragma once

#include "engine/device_weights.h"
#include "engine/gpu_passes.h"

namespace stoker {

/// Whether a GPU's whole fast pass agrees with the plain network, decoded on the host, and beats it. Both run
/// on the arena of `bindings`. The contest leaves made-up values in the weights.
bool takes_gpu_passes(const Model& model, DataType type, const Network& plain, const Bindings& bindings,
                      DeviceWeights& weights, GpuPasses& fast);

}  // namespace stoker
