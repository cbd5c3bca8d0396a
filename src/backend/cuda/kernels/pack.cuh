#pragma once

#include "backend/cuda/kernels/launch.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstring>
#include <type_traits>

#include "stoker/backend/tensor.h"

namespace stoker::cuda {

template <size_t bytes>
using Word = std::conditional_t<
    bytes >= 16, uint4,
    std::conditional_t<
        bytes == 8, uint2,
        std::conditional_t<bytes == 4, uint32_t, std::conditional_t<bytes == 2, uint16_t, uint8_t>>>>;

/// N adjacent values, moved in the widest words that fit. Arithmetic is always in float.
template <typename T, int N>
struct Pack {
    using Bits = Word<sizeof(T) * N>;
    static constexpr int kWords = sizeof(T) * N / sizeof(Bits);
    Bits words[kWords];

    static __device__ __forceinline__ Pack load(const T* source) {
        Pack pack;
#pragma unroll
        for (int i = 0; i < kWords; ++i) pack.words[i] = reinterpret_cast<const Bits*>(source)[i];
        return pack;
    }

    __device__ __forceinline__ void store(T* target) const {
#pragma unroll
        for (int i = 0; i < kWords; ++i) reinterpret_cast<Bits*>(target)[i] = words[i];
    }

    template <typename Value>
    static __device__ __forceinline__ Pack of(const Value (&values)[N]) {
        Pack pack;
        if constexpr (sizeof(T) == 2 && N > 1) {  // one instruction rounds two values
            std::conditional_t<std::is_same_v<T, __half>, __half2, __nv_bfloat162> pairs[N / 2];
#pragma unroll
            for (int i = 0; i < N; i += 2) round_pair(values[i], values[i + 1], pairs[i / 2]);
            memcpy(pack.words, static_cast<const void*>(pairs), sizeof pack.words);
        } else {
            T narrow[N];
#pragma unroll
            for (int i = 0; i < N; ++i) narrow[i] = static_cast<T>(values[i]);
            memcpy(pack.words, static_cast<const void*>(narrow), sizeof pack.words);
        }
        return pack;
    }

    template <typename Value>
    __device__ __forceinline__ void unpack(Value (&values)[N]) const {
        T narrow[N];
        memcpy(static_cast<void*>(narrow), words, sizeof words);
#pragma unroll
        for (int i = 0; i < N; ++i) values[i] = static_cast<Value>(narrow[i]);
    }

private:
    static __device__ __forceinline__ void round_pair(float low, float high, __half2& pair) {
        pair = __floats2half2_rn(low, high);
    }
    static __device__ __forceinline__ void round_pair(float low, float high, __nv_bfloat162& pair) {
        pair = __floats2bfloat162_rn(low, high);
    }
};

/// A tensor as a kernel sees it, N channels at a time.
template <typename T, int N>
struct View {
    using Value = T;
    static constexpr int kWidth = N;
    T* data;
    uint32_t stride;

    explicit View(const Tensor& tensor) : data(static_cast<T*>(tensor.data)), stride(tensor.stride) {}

    __device__ __forceinline__ T* at(uint32_t pixel, int channel) const {
        return data + channel + static_cast<size_t>(pixel) * stride;
    }
    __device__ __forceinline__ Pack<T, N> load(uint32_t pixel, int channel) const {
        return Pack<T, N>::load(at(pixel, channel));
    }
    template <typename Wide>
    __device__ __forceinline__ void store(uint32_t pixel, int channel, const Wide (&values)[N]) const {
        Pack<T, N>::of(values).store(at(pixel, channel));
    }
};

/// How many values of T make 16 bytes.
template <typename T>
constexpr int kFullWidth = 16 / sizeof(T);

/// Whether every pixel of the tensor is a whole number of aligned packs.
inline bool packs_evenly(const Tensor& tensor, int width) {
    const size_t pack_bytes = width * size_of(tensor.type);
    return tensor.channels % width == 0 && tensor.stride % width == 0 &&
           reinterpret_cast<uintptr_t>(tensor.data) % (pack_bytes < 16 ? pack_bytes : 16) == 0;
}

/// Calls `visit` with a value of the floating type that `type` names.
template <typename Visitor>
void with_type(DataType type, const Visitor& visit) {
    require(type != DataType::u8, "floating-point tensors for this operation");
    if (type == DataType::f32) visit(float{});
    if (type == DataType::f16) visit(__half{});
    if (type == DataType::bf16) visit(__nv_bfloat16{});
}

/// Calls `visit` with a constant: `width` if all the tensors allow such packs, and otherwise 1.
template <int width, typename Visitor>
void with_width(std::initializer_list<Tensor> tensors, const Visitor& visit) {
    for (const Tensor& tensor : tensors) {
        if (!packs_evenly(tensor, width)) return visit(std::integral_constant<int, 1>{});
    }
    visit(std::integral_constant<int, width>{});
}

/// Calls `visit` with the widest View of the first tensor that suits all of them.
template <typename Visitor>
void with_view(std::initializer_list<Tensor> tensors, const Visitor& visit) {
    const Tensor& first = *tensors.begin();
    with_type(first.type, [&](auto value) {
        using T = decltype(value);
        with_width<kFullWidth<T>>(tensors,
                                  [&](auto width) { visit(View<T, decltype(width)::value>(first)); });
    });
}

}  // namespace stoker::cuda
