#pragma once

#include "import/onnx/plan.h"

namespace stoker::onnx {

/// Adds the layers that lead to the plan's heads, and the keys for training them. Where a layer wants a batch
/// norm, it gets one that changes nothing.
void write_plan(Plan plan, NetworkBuilder& builder);

}  // namespace stoker::onnx
