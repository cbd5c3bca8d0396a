#pragma once

#include "stoker/backend/operation_table.h"

namespace stoker {

/// GpuTraining's operations. A back end without them, as the reference is, does the same with its plain ones.
void add_gpu_training_rows(std::vector<OperationCase>& table);

}  // namespace stoker
