#pragma once

#include "stoker/import/import.h"

namespace stoker {

/// A whole detector. Its batch-norm statistics are measured on `options.images`.
ImportedNetwork import_onnx(const Path& path, const ImportOptions& options);

}  // namespace stoker
