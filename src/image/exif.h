#pragma once

#include <string_view>

#include "stoker/image/transform.h"

namespace stoker {

/// What turns the stored pixels of a JPEG, PNG or WebP file upright. Faulty EXIF data counts as none.
Orientation exif_orientation(std::string_view bytes);

}  // namespace stoker
