#pragma once

#include "backend/cpu/kernels/vector.h"

namespace stoker::STOKER_LEVEL {

/// Four Vectors with the operations of one. A long formula then reaches the CPU as four interleaved chains,
/// which it overlaps far better than four in a row.
struct Quad {
    Vector a, b, c, d;

    STOKER_INLINE Quad(Vector first, Vector second, Vector third, Vector fourth)
        : a(first), b(second), c(third), d(fourth) {}
    STOKER_INLINE Quad(Vector all) : a(all), b(all), c(all), d(all) {}
    STOKER_INLINE Quad(float all) : Quad(Vector(all)) {}

    friend STOKER_INLINE Quad operator+(Quad x, Quad y) {
        return {x.a + y.a, x.b + y.b, x.c + y.c, x.d + y.d};
    }
    friend STOKER_INLINE Quad operator-(Quad x, Quad y) {
        return {x.a - y.a, x.b - y.b, x.c - y.c, x.d - y.d};
    }
    friend STOKER_INLINE Quad operator*(Quad x, Quad y) {
        return {x.a * y.a, x.b * y.b, x.c * y.c, x.d * y.d};
    }
    friend STOKER_INLINE Quad quotient(Quad x, Quad y) {
        return {quotient(x.a, y.a), quotient(x.b, y.b), quotient(x.c, y.c), quotient(x.d, y.d)};
    }
    friend STOKER_INLINE Quad larger(Quad x, Quad y) {
        return {larger(x.a, y.a), larger(x.b, y.b), larger(x.c, y.c), larger(x.d, y.d)};
    }
    friend STOKER_INLINE Quad smaller(Quad x, Quad y) {
        return {smaller(x.a, y.a), smaller(x.b, y.b), smaller(x.c, y.c), smaller(x.d, y.d)};
    }
    friend STOKER_INLINE Quad multiply_add(Quad x, Quad y, Quad z) {
        return {multiply_add(x.a, y.a, z.a), multiply_add(x.b, y.b, z.b), multiply_add(x.c, y.c, z.c),
                multiply_add(x.d, y.d, z.d)};
    }
    friend STOKER_INLINE Quad where_above(Quad x, Vector limit, Quad above, Quad otherwise) {
        return {where_above(x.a, limit, above.a, otherwise.a), where_above(x.b, limit, above.b, otherwise.b),
                where_above(x.c, limit, above.c, otherwise.c), where_above(x.d, limit, above.d, otherwise.d)};
    }
    friend STOKER_INLINE Quad low_bits_as_exponent(Quad x) {
        return {low_bits_as_exponent(x.a), low_bits_as_exponent(x.b), low_bits_as_exponent(x.c),
                low_bits_as_exponent(x.d)};
    }
};

}  // namespace stoker::STOKER_LEVEL
