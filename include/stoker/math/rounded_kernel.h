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

/// `kernel` has `taps` values for each filter, one filter after another.
inline RoundedKernel round_kernel(const float* kernel, const float* bias, size_t filters, size_t taps,
                                  float input_scale) {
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
        const float scale = std::max({std::bit_cast<float>(largest) / kMostWeight,
                                      std::abs(bias[f]) / input_scale / kMostBias, kLeastScale});
        for (size_t i = 0; i < taps; ++i)
            to[i] = static_cast<int8_t>(std::bit_cast<int32_t>(from[i] / scale + kRounder));
        rounded.scales[f] = scale;
        rounded.biases[f] = static_cast<int32_t>(std::lrint(bias[f] / input_scale / scale));
    }
    return rounded;
}

}  // namespace stoker
