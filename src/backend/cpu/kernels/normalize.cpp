#include "backend/cpu/kernels/storage.h"

namespace stoker::STOKER_LEVEL {
namespace {

template <typename Visitor>
void with_storage_and_activation(DataType type, Activation activation, Visitor visit) {
    with_storage(type, [&](auto value) {
        with_activation(activation, [&](auto constant) { visit(value, constant); });
    });
}

void sum_moments(const Tensor& x, const float* shift, float* sums, float* squares) {
    with_storage(x.type, [=]<typename T>(T /*type*/) {
        for (size_t p = 0; p < x.pixels(); ++p) {
            const T* in = x.pixel<T>(p);
#pragma omp simd
            for (int c = 0; c < x.channels; ++c) {
                const float value = widen(in[c]) - shift[c];
                sums[c] += value;
                squares[c] += value * value;
            }
        }
    });
}

void apply(const Tensor& x, const ChannelMap& map, const Tensor& y) {
    with_storage_and_activation(x.type, map.activation,
                                [&]<typename T, Activation kind>(T, ActivationConstant<kind>) {
                                    const float* gain = map.gain;
                                    const float* offset = map.offset;
                                    const int channels = x.channels;
                                    for (size_t p = 0; p < x.pixels(); ++p) {
                                        const T* in = x.pixel<T>(p);
                                        T* out = y.pixel<T>(p);
#pragma omp simd
                                        for (int c = 0; c < channels; ++c)
                                            store(out[c], activate<kind>(gain[c] * widen(in[c]) + offset[c]));
                                    }
                                });
}

void sum_deltas(const Tensor& x, const ChannelMap& map, const Tensor& dy, float* sums, float* products) {
    with_storage_and_activation(
        x.type, map.activation, [=]<typename T, Activation kind>(T, ActivationConstant<kind>) {
            const float* gain = map.gain;
            const float* offset = map.offset;
            const float* mean = map.mean;
            for (size_t p = 0; p < x.pixels(); ++p) {
                const T* in = x.pixel<T>(p);
                const T* above = dy.pixel<T>(p);
#pragma omp simd
                for (int c = 0; c < x.channels; ++c) {
                    const float value = widen(in[c]);
                    const float delta = widen(above[c]) * activation_slope<kind>(gain[c] * value + offset[c]);
                    sums[c] += delta;
                    products[c] += delta * (value - mean[c]);
                }
            }
        });
}

void input_deltas(const Tensor& x, const ChannelMap& map, const Tensor& dy, const float* linear,
                  const float* constant, const Tensor& dx) {
    with_storage_and_activation(
        x.type, map.activation, [=]<typename T, Activation kind>(T, ActivationConstant<kind>) {
            const float* gain = map.gain;
            const float* offset = map.offset;
            const float* mean = map.mean;
            for (size_t p = 0; p < x.pixels(); ++p) {
                const T* in = x.pixel<T>(p);
                const T* above = dy.pixel<T>(p);
                T* out = dx.pixel<T>(p);
#pragma omp simd
                for (int c = 0; c < x.channels; ++c) {
                    const float value = widen(in[c]);
                    const float delta = widen(above[c]) * activation_slope<kind>(gain[c] * value + offset[c]);
                    store(out[c], gain[c] * delta + linear[c] * (value - mean[c]) + constant[c]);
                }
            }
        });
}

}  // namespace

NormalizeKernels normalize_kernels() {
    return {sum_moments, apply, sum_deltas, input_deltas};
}

}  // namespace stoker::STOKER_LEVEL
