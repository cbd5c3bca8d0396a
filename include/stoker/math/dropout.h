#pragma once

#include "stoker/base/random.h"

namespace stoker {

/// What dropout multiplies element `index` by. Being a hash, the backward pass needs no stored mask.
STOKER_INLINE float dropout_factor(uint64_t pass_key, int layer, uint64_t index, float probability) {
    const uint64_t bits = mix_bits(pass_key + (static_cast<uint64_t>(layer) << 44) + index);
    return static_cast<float>(static_cast<int32_t>(bits >> 40)) * 0x1p-24F < probability
               ? 0
               : 1 / (1 - probability);
}

}  // namespace stoker
