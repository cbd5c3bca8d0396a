#pragma once

#include <string>
#include <vector>

#include "import/onnx/plan.h"
#include "stoker/base/stop_token.h"
#include "stoker/onnx/reader.h"

namespace stoker::onnx {

/// The graph's tail is what follows its last convolutions, and decodes the boxes.
struct TracedGraph {
    Plan body;  ///< It has no heads yet.
    /// What the tail makes of trial values.
    std::vector<Array> outputs;
    std::vector<int> sources;  ///< The layers that the tail reads, in the order in which it joins them.
};

/// Whether trace_graph() knows the operator.
bool can_trace(const Node& node);

/// "the Conv node '/model.0/conv/Conv'"
std::string describe(const Node& node);

/// Turns the graph's body into layers, for `images` inputs of this shape. Throws an Error that names the node
/// at fault.
TracedGraph trace_graph(const Document& document, Shape input, int64_t images, StopToken stop);

}  // namespace stoker::onnx
