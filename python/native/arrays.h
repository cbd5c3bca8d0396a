#pragma once

#include <cstddef>
#include <cstdint>

#include "stoker/data/network_input.h"

namespace stoker::python {

/// Rows, columns and channels of bytes, with any strides.
struct ByteArray {
    const uint8_t* first;
    Size size;
    int channels;
    ptrdiff_t row_stride, pixel_stride, channel_stride;
};

/// The array's own memory, unless the pixels of a row are not next to each other. Those are gathered in
/// `room`.
Pixels pixels_of(const ByteArray& array, Image& room);

}  // namespace stoker::python
