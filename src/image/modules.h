#pragma once

namespace stoker {

/// Loads one of our modules, from beside the executable or from where it is installed, and returns its
/// function `entry`. Throws an Error, which starts with `purpose` if the file is missing.
void* load_own_module(const char* purpose, const char* file, const char* entry);

}  // namespace stoker
