#pragma once

#include <optional>
#include <string>

#include "stoker/onnx/graph.h"

namespace stoker::onnx {

struct SelectionRule {
    int classes = 1;
    float score_above = 0;
    float nms_threshold = 0;  ///< 0 turns NMS off.
    /// With it, NMS goes by the DIoU with this exponent.
    std::optional<float> beta;
    bool class_agnostic = false;
    int most_detections = 1;
    int most_claims = 1;  ///< Only so many, the surest, take part in NMS.
};

/// Each picture has `most_detections` rows, by falling score. Those past its count are zeros, of class -1.
struct Selection {
    std::string boxes;  ///< Left, top, right and bottom, cut to the picture.
    std::string scores, classes, count;
};

/// Adds the nodes for the threshold and NMS. `boxes` has each slot's centre and size as fractions, and
/// `scores` its classes. `extent` is the width, height, width and height that a whole stands for.
Selection select_detections(Graph& graph, const std::string& boxes, const std::string& scores,
                            const std::string& extent, const SelectionRule& rule);

}  // namespace stoker::onnx
