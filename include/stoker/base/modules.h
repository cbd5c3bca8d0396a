#pragma once

#include "stoker/base/files.h"

namespace stoker {

/// The running program, with links resolved.
Path executable_path();

/// Loads a shared library for the rest of the process. A bare name is looked for in the system's own way.
/// Null, with the reason in `why_not`, if it cannot.
void* open_module(const Path& module, std::string& why_not);

/// Null if the module lacks it.
void* find_module_symbol(void* module, const char* name);

/// Opens a module and returns one of its functions, or throws.
void* load_module_function(const Path& module, const char* name);

}  // namespace stoker
