#pragma once

#include "import/onnx/tracer.h"

namespace stoker::onnx {

enum class HeadFamily {
    distances,  ///< YOLOv8, YOLO11, and Ultralytics' YOLOv5.
    centre,     ///< YOLOX.
    anchors,    ///< The first YOLOv5, and YOLOv7.
};

/// Adds the heads that do what the graph's tail does, from the finest scale on. Each reading of the tail is
/// put to the test of our own decoding, on every cell. Throws if none passes.
HeadFamily add_heads(TracedGraph& graph);

}  // namespace stoker::onnx
