#pragma once

#include <optional>
#include <string>

#include "stoker/base/files.h"
#include "stoker/image/image.h"
#include "stoker/model/onnx_export.h"

namespace stoker {

struct ExportRequest {
    Path cfg, weights;
    Path names;                ///< As read_names_file() takes it. Empty to look beside the weights.
    std::optional<Size> size;  ///< Without it, the cfg's.
    bool letter_box = false;   ///< Whatever the cfg says.
    OnnxForm form;
};

struct ExportedDetector {
    std::string bytes;
    Shape input;  ///< Of the network.
};

/// Reads and checks all that an ONNX file is made of, and says where the classes' names come from.
ExportedDetector export_detector(const ExportRequest& request);

}  // namespace stoker
