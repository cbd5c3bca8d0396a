#pragma once

#include <cstdint>

#include "stoker/base/files.h"

namespace stoker {

/// Protobuf's own limit, and far above any convolutional backbone.
constexpr uint64_t kLargestImport = INT32_MAX;

enum class FileFormat { safetensors, onnx };

/// Judges by the size and the first bytes, and then by the name. For anything else it throws an Error that
/// says what the file is and how to get the right one.
FileFormat format_of(const Path& file);

}  // namespace stoker
