#pragma once

#include "stoker/backend/integer_operations.h"

namespace stoker {

/// Plain loops, which keep no state.
IntegerOperations& reference_integers();

}  // namespace stoker
