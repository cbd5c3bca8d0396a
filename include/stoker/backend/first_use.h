#pragma once

#include "stoker/backend/backend.h"

namespace stoker {

/// Runs the quick rows of the operation table, once for each GPU, driver, build and type, and throws an
/// Error if the device's results are wrong. It does nothing on the CPU.
void check_before_first_use(Backend& backend, DataType type);

}  // namespace stoker
