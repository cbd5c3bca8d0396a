#pragma once

#include <cstring>

#include "stoker/base/portable.h"

namespace stoker::STOKER_LEVEL {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX2__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif

/// One register of floats, for the loops whose register use must not be left to the vectoriser.
using Vector = float __attribute__((vector_size(kLanes * sizeof(float))));

STOKER_INLINE Vector load_vector(const float* source) {
    Vector value;
    memcpy(&value, source, sizeof value);
    return value;
}

STOKER_INLINE void store_vector(float* target, Vector value) {
    memcpy(target, &value, sizeof value);
}

STOKER_INLINE void prefetch(const float* address) {
    __builtin_prefetch(address, 0, 2);
}

/// Calls visit(0) to visit(count - 1) with no loop left, so that arrays indexed by it stay in registers.
template <int count, typename Visitor>
STOKER_INLINE void unrolled(Visitor visit) {
#pragma GCC unroll 36
    for (int i = 0; i < count; ++i) visit(i);
}

}  // namespace stoker::STOKER_LEVEL
