#pragma once

#include <cstdio>

// jpeglib.h needs <cstdio> before it.
#include <jpeglib.h>

#include "stoker/image/image.h"

namespace stoker::jpeg {

/// Decodes a camera's usual JPEG at a quarter or an eighth of its size, once libjpeg has read its header.
///
/// At those sizes nearly all of libjpeg's time goes into decoding fine detail that it then discards. This
/// passes over such coefficients several at a time. It returns false for any other kind of file and at the
/// first sign of damage; `codec` is untouched, so libjpeg can then do the work.
bool decode_coarse(const jpeg_decompress_struct& codec, int divisor, MutableImageView image);

}  // namespace stoker::jpeg
