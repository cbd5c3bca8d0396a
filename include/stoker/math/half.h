#pragma once

#include "stoker/math/scalar.h"

// The 16-bit storage types on the host. Both round to the nearest even value; arithmetic is in float.

namespace stoker {

struct BFloat16 {
    uint16_t bits;
};

struct Float16 {
    uint16_t bits;
};

STOKER_INLINE float widen(float value) {
    return value;
}

STOKER_INLINE float widen(uint8_t value) {
    return value;
}

STOKER_INLINE float widen(BFloat16 value) {
    return float_from_bits(static_cast<uint32_t>(value.bits) << 16);
}

STOKER_INLINE float widen(Float16 value) {
    const uint32_t sign = (value.bits & 0x8000U) << 16;
    const uint32_t rest = (value.bits & 0x7fffU) << 13;
    if ((value.bits & 0x7c00U) == 0x7c00U) return float_from_bits(sign | 0x7f800000U | rest);
    return float_from_bits(sign | rest) * 0x1p112F;  // moves the exponent's bias from 15 to 127
}

STOKER_INLINE void store(float& target, float value) {
    target = value;
}

STOKER_INLINE void store(uint8_t& target, float value) {
    target = static_cast<uint8_t>(value);
}

STOKER_INLINE void store(BFloat16& target, float value) {
    const uint32_t bits = bits_of(value);
    const uint32_t rounded = bits + 0x7fffU + ((bits >> 16) & 1);
    const bool is_nan = (bits & 0x7fffffffU) > 0x7f800000U;
    target.bits = static_cast<uint16_t>((is_nan ? 0x7fc00000U : rounded) >> 16);
}

STOKER_INLINE void store(Float16& target, float value) {
    const uint32_t magnitude = bits_of(value) & 0x7fffffffU;
    uint32_t half = 0;
    if (magnitude >= 0x47800000U) {  // 65536 and beyond
        half = magnitude > 0x7f800000U ? 0x7e00U : 0x7c00U;
    } else if (magnitude < 0x38800000U) {  // subnormal: adding 0.5 rounds to multiples of 2^-24
        half = bits_of(float_from_bits(magnitude) + 0.5F) - bits_of(0.5F);
    } else {
        half = (magnitude - (112U << 23) + 0xfffU + ((magnitude >> 13) & 1)) >> 13;
    }
    target.bits = static_cast<uint16_t>(half | ((bits_of(value) >> 16) & 0x8000U));
}

}  // namespace stoker
