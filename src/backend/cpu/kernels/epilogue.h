#pragma once

#include "backend/cpu/kernels.h"
#include "backend/cpu/kernels/vector.h"

namespace stoker::STOKER_LEVEL {

/// The part of an Epilogue that follows the bias in the registers, for a vector of any width or a float.
template <typename V>
STOKER_INLINE V rectified(V value, float slope) {
    const V scaled = value * slope;
    return scaled > value ? scaled : value;
}

/// The rest of it, in place.
void activate_pixels(Activation kind, const Tensor& y);

}  // namespace stoker::STOKER_LEVEL
