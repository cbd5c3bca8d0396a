#pragma once

#include "stoker/backend/operation_table.h"

namespace stoker {

/// What a GPU's inference fuses: whole layers, and the search for candidates.
void add_gpu_inference_rows(std::vector<OperationCase>& table);

}  // namespace stoker
