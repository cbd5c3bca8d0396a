#pragma once

#include <memory>

#include "stoker/backend/convolution.h"

namespace stoker {

/// The definition, as loops, for any FP32 shape.
std::unique_ptr<ConvolutionPlan> plan_reference_convolution(const ConvolutionShape& shape,
                                                            ConvolutionPass pass);

}  // namespace stoker
