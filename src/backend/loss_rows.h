#pragma once

#include "stoker/backend/operation_table.h"

namespace stoker {

/// The losses of all heads.
void add_loss_rows(std::vector<OperationCase>& table);

}  // namespace stoker
