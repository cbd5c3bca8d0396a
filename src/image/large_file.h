#pragma once

#include <cstdint>

#include "stoker/base/files.h"

namespace stoker {

/// Up to here, reading a file is the quickest way to learn that it is no picture.
constexpr uint64_t kLargeImageFile = 16'000'000;

/// Call before a file is read whole. Throws an Error that names it, if it is large and no picture, or too
/// large for the memory.
void vet_large_image_file(const Path& path);

}  // namespace stoker
