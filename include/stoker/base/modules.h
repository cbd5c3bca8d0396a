#pragma once

#include "stoker/base/files.h"

namespace stoker {

/// The running program, with links resolved.
Path executable_path();

/// Loads a shared library for the rest of the process, and returns one of its functions, or throws.
void* load_module_function(const Path& module, const char* name);

}  // namespace stoker
