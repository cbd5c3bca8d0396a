#include "backend/cpu/kernels/storage.h"

namespace stoker::STOKER_LEVEL {
namespace {

void multiply(const Tensor& x, const Tensor& gate, const Tensor& y) {
    with_storage(y.type, [&]<typename T>(T /*type*/) {
        const int channels = y.channels;
        for (size_t p = 0; p < y.pixels(); ++p) {
            const T* in = x.pixel<T>(p);
            const T* factors = gate.pixel<T>(gate.pixels() == 1 ? 0 : p);
            T* out = y.pixel<T>(p);
            if (gate.channels == 1) {
                const float factor = widen(*factors);
                STOKER_SIMD
                for (int c = 0; c < channels; ++c) store(out[c], widen(in[c]) * factor);
            } else {
                STOKER_SIMD
                for (int c = 0; c < channels; ++c) store(out[c], widen(in[c]) * widen(factors[c]));
            }
        }
    });
}

template <typename T>
STOKER_INLINE void add_products(const T* a, const T* b, int count, float* sums) {
    if (b == nullptr) {  // NOLINT(bugprone-branch-clone): the check does not see into OpenMP loops
        STOKER_SIMD
        for (int c = 0; c < count; ++c) sums[c] += widen(a[c]);
    } else {
        STOKER_SIMD
        for (int c = 0; c < count; ++c) sums[c] += widen(a[c]) * widen(b[c]);
    }
}

void sum_pixels(const Tensor& a, const Tensor& b, float factor, const Tensor& y) {
    constexpr int kChunk = 256;
    constexpr size_t kRun = 256;  // short runs keep the rounding of a long FP32 sum small
    with_storage(y.type, [&]<typename T>(T /*type*/) {
        for (int first = 0; first < y.channels; first += kChunk) {
            const int count = smaller(kChunk, y.channels - first);
            float totals[kChunk] = {};
            for (size_t begin = 0; begin < a.pixels(); begin += kRun) {
                float sums[kChunk] = {};
                for (size_t p = begin; p < smaller(begin + kRun, a.pixels()); ++p) {
                    add_products<T>(a.pixel<T>(p) + first,
                                    b.data != nullptr ? b.pixel<T>(p) + first : nullptr, count, sums);
                }
                add_products<float>(sums, nullptr, count, totals);
            }
            for (int c = 0; c < count; ++c) store(y.pixel<T>(0)[first + c], factor * totals[c]);
        }
    });
}

void sum_channels(const Tensor& a, const Tensor& b, const Tensor& y) {
    with_storage(y.type, [&]<typename T>(T /*type*/) {
        for (size_t p = 0; p < y.pixels(); ++p) {
            const T* left = a.pixel<T>(p);
            const T* right = b.pixel<T>(p);
            Vector sums = 0.F;
            for_each_vector(a.channels, [&](ptrdiff_t c, auto lanes) {
                sums = multiply_add(lanes.load(left + c), lanes.load(right + c), sums);
            });
            store(*y.pixel<T>(p), sum_of_lanes(sums));
        }
    });
}

}  // namespace

GateKernels gate_kernels() {
    return {multiply, sum_pixels, sum_channels};
}

}  // namespace stoker::STOKER_LEVEL
