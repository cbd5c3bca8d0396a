#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace stoker {

/// From 0..1 to the nearest of 0..255. What lies outside is clipped, and NaN becomes 0.
inline void round_to_bytes(std::span<const float> values, uint8_t* bytes) {
    for (size_t i = 0; i < values.size(); ++i) {
        const float scaled = values[i] * 255 + 0.5F;
        const float above_zero = scaled > 0 ? scaled : 0;
        bytes[i] = static_cast<uint8_t>(static_cast<int32_t>(above_zero < 255 ? above_zero : 255));
    }
}

}  // namespace stoker
