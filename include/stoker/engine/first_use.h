#pragma once

#include "stoker/backend/backend.h"

namespace stoker {

/// Runs the quick rows of the operation table and a few training steps, once for each fingerprint and type,
/// and throws an Error if the device's results are wrong. It does nothing on a device without a fingerprint.
void check_before_first_use(Backend& backend, DataType type);

}  // namespace stoker
