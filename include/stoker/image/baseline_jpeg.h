#pragma once

#include <optional>
#include <string_view>

#include "stoker/image/transform.h"

namespace stoker {

struct BaselineJpeg {
    Size size;                ///< As the file stores it.
    Orientation orientation;  ///< What then turns it upright.

    bool operator==(const BaselineJpeg&) const = default;
};

/// Nothing, unless the header is of the plain kind that every decoder reads alike: baseline, grey or YCbCr in
/// a usual sampling, in one scan, and with tables of its own that have 8 bits. The coded pixels are not
/// checked.
std::optional<BaselineJpeg> read_baseline_jpeg(std::string_view bytes);

}  // namespace stoker
