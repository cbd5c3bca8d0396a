#pragma once

#include "backend/cpu/kernels/compiler.h"

// Vector is one register of floats, for the loops that must not be left to a compiler's vectoriser. It has
// the four operators, larger() and smaller(), and a float converts to it. Beside it there are:
//
//   multiply_add(a, b, c)              a * b + c
//   quotient(a, x)                     a / x but for the last bits, for a finite x other than 0
//   where_above(x, limit, a, b)        x > limit ? a : b
//   low_bits_as_exponent(x)            2^(n - 127), for the n in the lowest eight bits of x
//   load_vector, store_vector          of floats or BFloat16, with no alignment
//   load_first, store_first            of 1 to kLanes floats; the other lanes load as 0
//   transpose_4x4, prefetch            on memory

namespace stoker::STOKER_LEVEL {
constexpr int kLanes = STOKER_LANES;
constexpr int kLineFloats = 16;  ///< Of a cache line.
}  // namespace stoker::STOKER_LEVEL

#if (defined(__x86_64__) || defined(_M_X64)) && !defined(STOKER_PLAIN_VECTORS)
#include "backend/cpu/kernels/vector_x86.h"
#else
#include "backend/cpu/kernels/vector_plain.h"
#endif

namespace stoker::STOKER_LEVEL {

STOKER_INLINE float sum_of_lanes(Vector value) {
    float lanes[kLanes], sum = 0;
    store_vector(lanes, value);
    for (const float lane : lanes) sum += lane;
    return sum;
}

/// Access to memory for a whole vector.
struct AllLanes {
    template <typename T>
    STOKER_INLINE Vector load(const T* source) const {
        return load_vector(source);
    }
    template <typename T>
    STOKER_INLINE void store(T* target, Vector value) const {
        store_vector(target, value);
    }
};

/// The same for one that hangs over the end.
struct FirstLanes {
    int count;

    STOKER_INLINE Vector load(const float* source) const { return load_first(source, count); }
    STOKER_INLINE void store(float* target, Vector value) const { store_first(target, count, value); }

    STOKER_INLINE Vector load(const BFloat16* source) const {
        BFloat16 whole[kLanes] = {};
        memcpy(whole, source, count * sizeof(BFloat16));
        return load_vector(whole);
    }
    STOKER_INLINE void store(BFloat16* target, Vector value) const {
        BFloat16 whole[kLanes];
        store_vector(whole, value);
        memcpy(target, whole, count * sizeof(BFloat16));
    }
};

/// Calls visit(index, lanes) for the vectors that cover `count` values.
template <typename Visitor>
STOKER_FLATTEN STOKER_INLINE void for_each_vector(ptrdiff_t count, Visitor visit) {
    ptrdiff_t index = 0;
    for (; index + kLanes <= count; index += kLanes) STOKER_FLATTEN_CALLS visit(index, AllLanes{});
    if (index < count) STOKER_FLATTEN_CALLS visit(index, FirstLanes{static_cast<int>(count - index)});
}

}  // namespace stoker::STOKER_LEVEL
