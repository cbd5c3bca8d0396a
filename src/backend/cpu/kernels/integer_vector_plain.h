#pragma once

#include <cstdint>
#include <cstring>

#include "backend/cpu/kernels/vector.h"

// integer_vector.h's primitives for any CPU, as short loops that a compiler can vectorise.

namespace stoker::STOKER_LEVEL {

/// The lanes are unsigned, so that they wrap.
template <typename Lane>
struct Register {
    static constexpr int kCount = kLanes * 4 / sizeof(Lane);
    Lane lanes[kCount];

    /// Lane i is value(i).
    template <typename Function>
    static STOKER_INLINE Register of(Function value) {
        Register result;
        unrolled<kCount>([&](int i) { result.lanes[i] = static_cast<Lane>(value(i)); });
        return result;
    }
    static STOKER_INLINE Register at(const void* source) {
        Register result;
        std::memcpy(result.lanes, source, sizeof result.lanes);
        return result;
    }

    friend STOKER_INLINE Register operator+(Register a, Register b) {
        return of([&](int i) { return a.lanes[i] + b.lanes[i]; });
    }
    friend STOKER_INLINE Register operator-(Register a, Register b) {
        return of([&](int i) { return a.lanes[i] - b.lanes[i]; });
    }
};

using Words = Register<uint32_t>;
using Pairs = Register<uint16_t>;

template <unsigned factor, typename Lane>
STOKER_INLINE Register<Lane> times(Register<Lane> x) {
    return Register<Lane>::of([&](int i) { return x.lanes[i] * factor; });
}

STOKER_INLINE Words load_words(const void* source) {
    return Words::at(source);
}

STOKER_INLINE void store_words(void* target, Words x) {
    std::memcpy(target, x.lanes, sizeof x.lanes);
}

STOKER_INLINE Pairs load_pairs(const void* source) {
    return Pairs::at(source);
}

STOKER_INLINE void store_pairs(void* target, Pairs x) {
    std::memcpy(target, x.lanes, sizeof x.lanes);
}

STOKER_INLINE Words repeat_word(const void* source) {
    uint32_t word = 0;
    std::memcpy(&word, source, sizeof word);
    return Words::of([&](int /*i*/) { return word; });
}

STOKER_INLINE Pairs widen_to_pairs(const uint8_t* source) {
    return Pairs::of([&](int i) { return source[i]; });
}

STOKER_INLINE Words widen_to_words(const uint8_t* source) {
    return Words::of([&](int i) { return source[i]; });
}

/// Of the parts that each word of a and of b consists of.
template <typename A, typename B>
STOKER_INLINE Words add_products(Words sum, Words a, Words b) {
    for (int shift = 0; shift < 32; shift += 8 * static_cast<int>(sizeof(A))) {
        sum = sum + Words::of([&](int i) {
                  return static_cast<A>(a.lanes[i] >> shift) * static_cast<B>(b.lanes[i] >> shift);
              });
    }
    return sum;
}

STOKER_INLINE Words add_pairs(Words sum, Words a, Words b) {
    return add_products<int16_t, int16_t>(sum, a, b);
}

STOKER_INLINE Words add_quads(Words sum, Words a, Words b) {
    return add_products<uint8_t, int8_t>(sum, a, b);
}

constexpr bool kNeedsHeadroom = false;

STOKER_INLINE Words add_quads(Words sum, Words a, Words b, Words c, Words d) {
    return add_quads(add_quads(sum, a, b), c, d);
}

STOKER_INLINE Words divide_by_576(Words x) {
    constexpr uint32_t kNinth = 0x38e38e39;  // modulo 2^32
    return Words::of([&](int i) { return static_cast<int32_t>(x.lanes[i] * kNinth) >> 6; });
}

STOKER_INLINE Vector to_floats(Words x) {
    return Vector::of([&](int i) { return static_cast<float>(static_cast<int32_t>(x.lanes[i])); });
}

STOKER_INLINE void store_bytes(uint8_t* target, Vector a, Vector b, Vector c, Vector d, int zero_point) {
    constexpr float kRounder = 0x1.8p23F;  // adding it leaves the nearest integer in the low bits
    const Vector all[] = {a, b, c, d};
    const auto zero = static_cast<float>(zero_point);
    unrolled<4 * kLanes>([&](int i) {
        const float value = clamped(all[i / kLanes].lanes[i % kLanes], -zero, 255 - zero);
        target[i] = static_cast<uint8_t>(bits_of(value + kRounder) + zero_point);
    });
}

}  // namespace stoker::STOKER_LEVEL
