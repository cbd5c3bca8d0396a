#pragma once

#include <vector>

#include "stoker/backend/operation_table.h"

namespace stoker {

/// The operation table's chains of convolutions.
void add_chain_rows(std::vector<OperationCase>& table);

}  // namespace stoker
