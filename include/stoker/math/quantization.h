#pragma once

#include <cstdint>

namespace stoker {

/// The byte b stands for (b - zero_point) * scale. Values are rounded to the nearest, and ties to even.
struct Quantization {
    float scale = 1;
    int32_t zero_point = 0;
};

}  // namespace stoker
