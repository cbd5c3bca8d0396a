#pragma once

#include "stoker/math/half.h"

// vector.h's primitives for any CPU, as short loops that a compiler can vectorise.

namespace stoker::STOKER_LEVEL {

struct Vector {
    float lanes[kLanes];

    Vector() = default;
    STOKER_INLINE Vector(float value) {
        for (float& lane : lanes) lane = value;
    }

    /// Lane i is value(i).
    template <typename Function>
    static STOKER_INLINE Vector of(Function value) {
        Vector result;
        unrolled<kLanes>([&](int i) { result.lanes[i] = value(i); });
        return result;
    }

    friend STOKER_INLINE Vector operator+(Vector a, Vector b) {
        return of([&](int i) { return a.lanes[i] + b.lanes[i]; });
    }
    friend STOKER_INLINE Vector operator-(Vector a, Vector b) {
        return of([&](int i) { return a.lanes[i] - b.lanes[i]; });
    }
    friend STOKER_INLINE Vector operator*(Vector a, Vector b) {
        return of([&](int i) { return a.lanes[i] * b.lanes[i]; });
    }
    friend STOKER_INLINE Vector operator/(Vector a, Vector b) {
        return of([&](int i) { return a.lanes[i] / b.lanes[i]; });
    }
    friend STOKER_INLINE Vector larger(Vector a, Vector b) {
        return of([&](int i) { return stoker::larger(a.lanes[i], b.lanes[i]); });
    }
    friend STOKER_INLINE Vector smaller(Vector a, Vector b) {
        return of([&](int i) { return stoker::smaller(a.lanes[i], b.lanes[i]); });
    }
};

STOKER_INLINE Vector multiply_add(Vector a, Vector b, Vector c) {
    return a * b + c;
}

STOKER_INLINE Vector quotient(Vector a, Vector x) {
    return a / x;
}

STOKER_INLINE Vector where_above(Vector x, Vector limit, Vector above, Vector otherwise) {
    return Vector::of(
        [&](int i) { return x.lanes[i] > limit.lanes[i] ? above.lanes[i] : otherwise.lanes[i]; });
}

STOKER_INLINE Vector low_bits_as_exponent(Vector x) {
    return Vector::of([&](int i) { return float_from_bits(bits_of(x.lanes[i]) << 23); });
}

template <typename T>
STOKER_INLINE Vector load_vector(const T* source) {
    return Vector::of([&](int i) { return widen(source[i]); });
}

template <typename T>
STOKER_INLINE void store_vector(T* target, Vector value) {
    unrolled<kLanes>([&](int i) { store(target[i], value.lanes[i]); });
}

STOKER_INLINE Vector load_first(const float* source, int count) {
    return Vector::of([&](int i) { return i < count ? source[i] : 0; });
}

STOKER_INLINE void store_first(float* target, int count, Vector value) {
    unrolled<kLanes>([&](int i) {
        if (i < count) target[i] = value.lanes[i];
    });
}

STOKER_INLINE void transpose_4x4(const float* source, ptrdiff_t source_step, float* target,
                                 ptrdiff_t target_step) {
    unrolled<16>([&](int i) { target[i / 4 * target_step + i % 4] = source[i % 4 * source_step + i / 4]; });
}

STOKER_INLINE void prefetch(const float* /*address*/) {}

}  // namespace stoker::STOKER_LEVEL
