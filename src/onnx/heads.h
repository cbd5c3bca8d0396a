#pragma once

#include "onnx/graph.h"
#include "stoker/math/yolo.h"

namespace stoker::onnx {

struct DecodedHead {
    std::string boxes;   ///< [batch][slots][4]
    std::string scores;  ///< [batch][slots][classes]
};

/// Adds what slot_box() and the scores of decode_heads() do. `raw` is the head's NCHW input.
DecodedHead decode_head(Graph& graph, const YoloHead& head, const HeadGrid& grid, const std::string& raw);

}  // namespace stoker::onnx
