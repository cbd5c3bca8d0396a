#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "stoker/math/activation.h"

namespace stoker {

/// Whether scaling its input scales its output alike.
constexpr bool is_homogeneous(Activation kind) {
    return kind == Activation::linear || kind == Activation::leaky || kind == Activation::relu;
}

/// A convolution's weights in integers. Before its activation, filter f gives
/// (sum of weights * (byte - zero point) + biases[f]) * scales[f] * the input's scale.
struct RoundedKernel {
    std::vector<int8_t> weights;  ///< From -127 to 127, in the order of the kernel that they came from.
    std::vector<float> scales;
    std::vector<int32_t> biases;
};

/// AVX2 multiplies bytes fastest into sums of 16 bits, which could overflow. Of each 8 taps, numbers 0, 1, 4
/// and 5 share one sum, and the others a second. This is the most that the weights of one sign in such a sum
/// add up to.
template <typename Weight>
auto largest_shared_weight(const Weight* weights, size_t count) {
    using Sum = decltype(Weight{} + Weight{});
    Sum largest = 0;
    for (const Weight* w = weights; w < weights + count; w += 8) {
        for (const Weight* v : {w, w + 2}) {
            const Sum magnitudes = std::abs(v[0]) + std::abs(v[1]) + std::abs(v[4]) + std::abs(v[5]);
            largest = std::max(largest, magnitudes + std::abs(v[0] + v[1] + v[4] + v[5]));
        }
    }
    return largest / 2;
}
/// Up to this, 16 bits hold the sum for any bytes.
constexpr int kMostSharedWeight = 128;

/// Whether a kernel is rounded so as to stay within that, on every CPU. It costs about half a bit. Depthwise
/// kernels and those of Winograd's method are multiplied in other ways. `depth` is the channels of a group.
constexpr bool keeps_headroom(int size, int stride, int depth) {
    return depth % 8 == 0 && (size != 3 || stride != 1);
}

/// `kernel` is [filter][row][column][channel], with `taps` values for each filter.
inline RoundedKernel round_kernel(const float* kernel, const float* bias, size_t filters, size_t taps,
                                  float input_scale, bool with_headroom) {
    constexpr float kMostWeight = 127, kMostBias = 0x1p29F, kLeastScale = 1e-20F;
    constexpr float kRounder = 0x1.8p23F;  // adding it leaves the nearest integer in the low bits
    RoundedKernel rounded{std::vector<int8_t>(filters * taps), std::vector<float>(filters),
                          std::vector<int32_t>(filters)};
    for (size_t f = 0; f < filters; ++f) {
        const float* from = kernel + f * taps;
        int8_t* to = &rounded.weights[f * taps];
        // Magnitudes have the order of their bits, and a loop over those is vectorised.
        int32_t largest = 0;
        for (size_t i = 0; i < taps; ++i)
            largest = std::max(largest, std::bit_cast<int32_t>(from[i]) & INT32_MAX);
        // Rounding four weights adds up to 2.
        const float shared = with_headroom ? largest_shared_weight(from, taps) / (kMostSharedWeight - 2) : 0;
        const float scale = std::max({std::bit_cast<float>(largest) / kMostWeight, shared,
                                      std::abs(bias[f]) / input_scale / kMostBias, kLeastScale});
        for (size_t i = 0; i < taps; ++i)
            to[i] = static_cast<int8_t>(std::bit_cast<int32_t>(from[i] / scale + kRounder));
        rounded.scales[f] = scale;
        rounded.biases[f] = static_cast<int32_t>(std::lrint(bias[f] / input_scale / scale));
    }
    return rounded;
}

}  // namespace stoker
