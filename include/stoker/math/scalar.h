#pragma once

#include <cstdint>
#include <cstring>

#include "stoker/base/portable.h"

// Branch-free scalar helpers that compilers vectorise, unlike their namesakes in the C library.

namespace stoker {

STOKER_INLINE uint32_t bits_of(float value) {
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

STOKER_INLINE float float_from_bits(uint32_t bits) {
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/// These three pass on a NaN in their first argument, so that a diverged run is noticed.
template <typename T>
STOKER_INLINE T smaller(T a, T b) {
    return b < a ? b : a;
}

template <typename T>
STOKER_INLINE T larger(T a, T b) {
    return b > a ? b : a;
}

template <typename T>
STOKER_INLINE T clamped(T value, T low, T high) {
    return smaller(larger(value, low), high);
}

STOKER_INLINE bool is_finite(float value) {
    return (bits_of(value) & 0x7f800000U) != 0x7f800000U;
}

/// e^x to about 2e-7, saturating at e^±80. A GPU has an instruction for it, whose error grows by |x| * 1e-7.
STOKER_INLINE float bounded_exp(float x) {
    x = clamped(x, -80.F, 80.F);
#ifdef __CUDA_ARCH__
    return __expf(x);
#else
    constexpr float kRounder = 12582912.F;  // 1.5 * 2^23: adding it leaves an integer in the low bits
    const float shifted = x * 1.44269504F + kRounder;
    const float n = shifted - kRounder;
    const float r = x - n * 0.693359375F + n * 2.12194440e-4F;  // ln 2 in two parts
    const float tail = 1.F / 6 + r * (1.F / 24 + r * (1.F / 120 + r * (1.F / 720)));
    return (1 + r * (1 + r * (0.5F + r * tail))) * float_from_bits((bits_of(shifted) + 127) << 23);
#endif
}

STOKER_INLINE float logistic(float x) {
    return 1 / (1 + bounded_exp(-x));
}

}  // namespace stoker
