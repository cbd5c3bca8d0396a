#pragma once

#include "stoker/image/codec.h"

// JPEG on libjpeg-turbo (jpeg_turbo.cpp), or else on the general library (jpeg_none.cpp).

namespace stoker::jpeg {

/// Decodes at 1, 1/2, 1/4 or 1/8 of the size: the least that `reduction` allows. Leaves out any EXIF
/// orientation. Returns false if this build has no libjpeg.
bool decode(std::string_view bytes, int channels, const Reduction& reduction, Image& image, Size& full_size,
            std::string& damage);

/// Empty without libjpeg.
std::string describe();

}  // namespace stoker::jpeg
