#pragma once

#include <memory>

#include "stoker/backend/convolution.h"

namespace stoker {

/// The definition, as loops, for any FP32 shape. It is also the path of a build without oneDNN.
std::unique_ptr<ConvolutionPlan> plan_reference_convolution(const ConvolutionShape& shape,
                                                            ConvolutionPass pass);

}  // namespace stoker
