#pragma once

#include "image/file_bytes.h"
#include "stoker/image/transform.h"

namespace stoker {

enum class ImageFormat { jpeg, png, bmp, pnm, tiff, webp };

/// What a file says of its picture.
struct ImageHeader {
    ImageFormat format = ImageFormat::jpeg;
    Size size;                ///< As the decoding library gives it.
    Orientation orientation;  ///< What then turns it upright. Faulty EXIF data counts as none.
    bool cut_short = false;
};

/// Throws an Error that gives the cause, but no file name, unless this build can try to decode the file.
/// By then `header` holds what was found.
void read_header(FileBytes& file, ImageHeader& header);

}  // namespace stoker
