#pragma once

#include "import/onnx/operators.h"
#include "import/onnx/plan.h"

namespace stoker::onnx {

/// Whether the operator takes one feature map, with constants for its other inputs, and is a layer of ours.
bool is_layer_operator(const Node& node);

/// Adds the layer of such an operator, which reads `x` in place of its first input. Throws an Error that
/// says which attribute we lack.
View add_layer(Plan& plan, const Call& call, const View& x);

/// A Conv on an input of this shape, with a bias in any case.
ImportedConvolution read_convolution(const Call& call, Shape input);
View add_convolution(Plan& plan, const Node& node, ImportedConvolution convolution, const View& x);

}  // namespace stoker::onnx
