#pragma once

#include <span>

#include "stoker/base/stop_token.h"
#include "stoker/detect/device.h"
#include "stoker/model/model.h"

namespace stoker {

/// Fits each convolution's batch norm to these pictures, and leaves what the network computes unchanged: the
/// rolling statistics become the measured ones, the scale and the bias make up for that, and each filter gets
/// unit length. Training, which normalizes by the batch, then starts from the same function as inference.
///
/// It takes a few dozen of `images`, evenly spread, and passes over those that cannot be read. Without any it
/// uses generated pictures. It may be called again on other pictures. If `stop` asks, it changes nothing
/// and throws ImportStopped.
void measure_batch_norm(const Model& model, Parameters& parameters, std::span<const Path> images,
                        const DeviceOptions& device = {}, StopToken stop = {});

}  // namespace stoker
