#include "backend/cpu/link.h"

#include "backend/cpu/banded_chain.h"
#include "backend/cpu/inference.h"

namespace stoker {

const LinkKernels& link_kernels([[maybe_unused]] VectorLevel level) {
#if STOKER_HAS_AVX
    if (level == VectorLevel::avx512) return avx512::link_kernels();
    if (level == VectorLevel::avx2) return avx2::link_kernels();
#endif
    return baseline::link_kernels();
}

bool Link::suits(const ThreadPool& pool, const ConvolutionShape& s, Activation activation) {
    // A chain activates the padding between its rows too, which has to stay 0.
    float zero = 0;
    pool.kernels().normalize.activate(activation, scratch_pixels(&zero, 1, 1, 1));
    if (zero != 0 || s.dilation != 1 || s.stride_x != s.stride_y || s.padding > s.size / 2) return false;
    if (s.groups > 1)
        return s.groups == s.channels && s.groups == s.filters && has_link_stencil(s.size, s.stride_x);
    // A deeper panel would have to be cut into pieces for the first-level cache.
    constexpr size_t kMostDepth = 640;
    return s.kernel_count() / s.filters <= kMostDepth && s.stride_x <= s.size;
}

Link::Link(const ThreadPool& pool, const ConvolutionShape& shape, Activation activation)
    : pool_(pool),
      shape_(shape),
      epilogue_(epilogue_of(nullptr, activation)),
      lanes_(pool.kernels().product.lanes),
      vectors_(static_cast<int>(divide_up(shape.filters, lanes_))) {
    const ChainLink self{this, 0};
    alone_ = plan_banded_chain(pool, {&self, 1}, false);
}

bool Link::is_pointwise() const {
    return !is_depthwise() && shape_.size == 1;
}

void Link::pack(const float* kernel, const float* bias, void* packed) const {
    const size_t values = depth();
    pool_.deal(is_depthwise() ? vectors_ : panels(), [&](size_t /*part*/, size_t index) {
        const int group = static_cast<int>(index);
        const int begin = is_depthwise() ? group : first_vector(group);
        const int end = is_depthwise() ? group + 1 : first_vector(group + 1);
        const size_t width = static_cast<size_t>(end - begin) * lanes_,
                     first = static_cast<size_t>(begin) * lanes_;
        const size_t filters = std::min(width, shape_.filters - first);
        float* target = static_cast<float*>(packed) + weights_before(begin);
        std::fill(std::copy_n(bias + first, filters, target), target + width, 0.F);
        for (size_t value = 0; value < values; ++value) {
            target += width;
            for (size_t f = 0; f < filters; ++f) target[f] = kernel[(first + f) * values + value];
            std::fill(target + filters, target + width, 0.F);
        }
    });
}

}  // namespace stoker
