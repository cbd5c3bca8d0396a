#pragma once

#include "backend/cuda/kernels/inference.h"
#include "backend/cuda/kernels/pack.cuh"

namespace stoker::cuda {

/// A LayerEnding as a kernel sees it, N channels at a time. T is the convolution's type.
template <typename T>
class Ending {
public:
    explicit Ending(const LayerEnding& from)
        : bias_(from.bias),
          addend_(static_cast<const T*>(from.addend.data)),
          y_(from.y.data),
          addend_stride_(from.addend.stride),
          y_stride_(from.y.stride),
          factor_(from.factor),
          activation_(from.activation),
          widens_(size_of(from.y.type) > sizeof(T)) {}

    template <int N>
    __device__ __forceinline__ void load_bias(int channel, float (&bias)[N]) const {
        Pack<float, N>::load(bias_ + channel).unpack(bias);
    }

    /// Zeros, if there is none.
    template <int N>
    __device__ __forceinline__ Pack<T, N> load_addend(uint32_t pixel, int channel) const {
        if (addend_ == nullptr) return {};
        return Pack<T, N>::load(addend_ + channel + static_cast<size_t>(pixel) * addend_stride_);
    }

    template <int N>
    __device__ __forceinline__ void store(uint32_t pixel, int channel, const float (&sums)[N],
                                          const float (&bias)[N], const Pack<T, N>& addend) const {
        float values[N];
        addend.unpack(values);
        with_activation(activation_, [&](auto kind) {
#pragma unroll
            for (int i = 0; i < N; ++i)
                values[i] += activate<decltype(kind)::value>(sums[i] * factor_ + bias[i]);
        });
        const size_t index = channel + static_cast<size_t>(pixel) * y_stride_;
        if (widens_) return Pack<float, N>::of(values).store(static_cast<float*>(y_) + index);
        Pack<T, N>::of(values).store(static_cast<T*>(y_) + index);
    }

private:
    const float* bias_;
    const T* addend_;
    void* y_;
    uint32_t addend_stride_, y_stride_;
    float factor_;
    Activation activation_;
    bool widens_;
};

}  // namespace stoker::cuda
