#pragma once

#include "backend/cpu/kernels/vector.h"
#include "backend/cpu/link_kernels.h"

namespace stoker::STOKER_LEVEL {

/// Keeps GCC from loading a value again for each of its uses, which would make the loads the limit.
STOKER_INLINE Vector in_register(Vector value) {
#if defined(__GNUC__) && defined(__x86_64__) && !defined(STOKER_PLAIN_VECTORS)
    asm("" : "+v"(value.lanes));
#endif
    return value;
}

/// max(sum, slope * sum), which for the commonest slopes takes fewer turns of the multipliers.
template <int count>
STOKER_INLINE void rectify(Vector* sums, float slope) {
    if (slope == 0) {
        unrolled<count>([&](int i) STOKER_INLINE_LAMBDA { sums[i] = larger(sums[i], 0.F); });
    } else if (slope != 1) {
        const Vector factor = slope;
        unrolled<count>([&](int i) STOKER_INLINE_LAMBDA { sums[i] = larger(sums[i], sums[i] * factor); });
    }
}

/// One vector of each of some pixels.
template <int pixels>
STOKER_INLINE void store_pixels(const Vector* values, float* target, ptrdiff_t step, int lanes) {
    if (lanes == kLanes) {
        unrolled<pixels>([&](int i) STOKER_INLINE_LAMBDA { store_vector(target + i * step, values[i]); });
    } else if (lanes == 4) {
        unrolled<pixels>([&](int i) STOKER_INLINE_LAMBDA { store_first(target + i * step, 4, values[i]); });
    } else {
        float whole[pixels][kLanes];
        unrolled<pixels>([&](int i) STOKER_INLINE_LAMBDA { store_vector(whole[i], values[i]); });
        for (int i = 0; i < pixels; ++i) store_first(target + i * step, lanes, load_vector(whole[i]));
    }
}

void multiply_link(const LinkProduct& product);
void transform_link_tiles(const TileBlock& block, int begin, int end);
void finish_link_tiles(const TileBlock& block, const TilePanel& panel);

}  // namespace stoker::STOKER_LEVEL
