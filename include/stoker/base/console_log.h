#pragma once

#include "stoker/base/files.h"

namespace stoker {

/// From here on, what is written to either stream also goes to this file. Throws if it cannot be created.
void log_console_to(const Path& file);

}  // namespace stoker
