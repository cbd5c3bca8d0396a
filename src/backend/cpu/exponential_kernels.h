#pragma once

#include "stoker/base/system.h"
#include "stoker/math/aligned_loss.h"

// The inner loops of softmax and cross entropy. The rules of kernels.h hold for them too.

namespace stoker {

/// The rows are FP32.
struct ExponentialKernels {
    AlignedLoops aligned;
    /// row = softmax(scale * row). Returns the logarithm of the denominator.
    float (*softmax)(float* row, int count, float scale);
    /// Does that again, given the logarithm, and takes `deltas` from after the softmax to before the scale.
    void (*softmax_backward)(float* row, int count, float scale, float log_sum, float* deltas);
};

namespace baseline {
ExponentialKernels exponential_kernels();
}
namespace avx2 {
ExponentialKernels exponential_kernels();
}
namespace avx512 {
ExponentialKernels exponential_kernels();
}

inline ExponentialKernels exponential_kernels_for([[maybe_unused]] VectorLevel level) {
#if STOKER_HAS_AVX
    if (level == VectorLevel::avx512) return avx512::exponential_kernels();
    if (level == VectorLevel::avx2) return avx2::exponential_kernels();
#endif
    return baseline::exponential_kernels();
}

}  // namespace stoker
