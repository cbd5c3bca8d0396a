#pragma once

#include "engine/passes/passes.h"

namespace stoker {

struct Calibration;

/// INT8: outputs become bytes, and convolutions and shortcuts integer steps, as plan_quantization() says. It
/// is the first pass of an FP32 program for inference. The weights that are packed must have been through
/// apply_calibration(), and have no place until append_packed().
std::vector<PackedLayer> quantize(Program& program, Backend& backend, const Model& model,
                                  const Calibration& calibration);

/// Places `more` after the so many bytes that other passes have packed, and adds them to `layers`.
void append_packed(Program& program, std::vector<PackedLayer> more, size_t bytes,
                   std::vector<PackedLayer>& layers);

}  // namespace stoker
