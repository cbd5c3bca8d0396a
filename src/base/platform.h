#pragma once

#include <cstdio>

#include "stoker/base/files.h"

// What the portable files of this part need from the operating system. On failure errno has the reason.

namespace stoker::platform {

std::FILE* open_file(const Path& path, const char* mode);
bool flush_to_disk(std::FILE* file);
bool is_terminal(std::FILE* file);
int process_id();
std::optional<Path> home_folder();

}  // namespace stoker::platform
