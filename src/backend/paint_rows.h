#pragma once

#include "stoker/backend/operation_table.h"

namespace stoker {

/// The loader's operations. They check nothing on a back end that has no painter.
void add_paint_rows(std::vector<OperationCase>& table);

}  // namespace stoker
