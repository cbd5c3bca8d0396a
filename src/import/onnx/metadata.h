#pragma once

#include <string>
#include <vector>

#include "stoker/model/layer.h"
#include "stoker/onnx/reader.h"

// What a file says of itself. Ultralytics writes its properties as Python does: "{0: 'person', 1: 'car'}".

namespace stoker::onnx {

/// Empty if the file has none.
std::string property(const Document& document, const std::string& key);

/// Where the file leaves the size free, it is the one that the network was trained at, or else 640.
/// Throws unless the one input is a batch of pictures.
Shape read_input_shape(const Document& document);

/// Always one name for each class. It says so if it had to assume them.
std::vector<std::string> read_class_names(const Document& document, int classes, const std::string& file);

}  // namespace stoker::onnx
