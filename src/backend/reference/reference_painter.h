#pragma once

#include "stoker/backend/device_painter.h"

namespace stoker {

/// Paints on the host, during the call.
DevicePainter& reference_painter();

}  // namespace stoker
