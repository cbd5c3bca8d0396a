#pragma once

#include "backend/cpu/kernels/vector.h"
#include "stoker/backend/tensor.h"
#include "stoker/math/activation.h"

// The common activations of math/activation.h on vectors. Each has value(x), and backward(x, dy), which is dy
// times the slope at x.

namespace stoker::STOKER_LEVEL {

/// e^x to about 3e-7, for x within ±80.
STOKER_INLINE Vector exponential(Vector x) {
    constexpr float kRounder = 12582912.F + 127;  // adding it leaves a float's exponent in the low bits
    const Vector shifted = multiply_add(x, 1.44269504F, kRounder);
    const Vector r = multiply_add(shifted - kRounder, -0.693147181F, x);
    // The polynomial of this degree with the least relative error for |r| <= ln 2 / 2.
    Vector sum = multiply_add(r, 0.00829031295F, 0.0418979379F);
    sum = multiply_add(r, sum, 0.166676363F);
    sum = multiply_add(r, sum, 0.499991495F);
    sum = multiply_add(r, sum, 0.999999707F);
    return multiply_add(r, sum, 1.F) * low_bits_as_exponent(shifted);
}

struct Linear {
    STOKER_INLINE Vector value(Vector x) const { return x; }
    STOKER_INLINE Vector backward(Vector /*x*/, Vector dy) const { return dy; }
};

struct Rectifier {
    float slope;  ///< For x below 0.

    STOKER_INLINE Vector value(Vector x) const { return larger(x, x * slope); }
    STOKER_INLINE Vector backward(Vector x, Vector dy) const { return where_above(x, 0.F, dy, dy * slope); }
};

struct Mish {
    static STOKER_INLINE Vector grown(Vector x) { return exponential(smaller(larger(x, -80.F), 20.F)); }

    STOKER_INLINE Vector value(Vector x) const {
        const Vector e = grown(x), n = e * (e + 2.F);
        return x * (n / (n + 2.F));
    }
    STOKER_INLINE Vector backward(Vector x, Vector dy) const {
        const Vector e = grown(x), n = e * (e + 2.F), inverse = 1.F / (n + 2.F);
        return multiply_add(x * 4.F, (n - e) * inverse, n) * inverse * dy;
    }
};

struct Swish {
    static STOKER_INLINE Vector gate(Vector x) {
        return 1.F / (1.F + exponential(smaller(larger(0.F - x, -80.F), 80.F)));
    }

    STOKER_INLINE Vector value(Vector x) const { return x * gate(x); }
    STOKER_INLINE Vector backward(Vector x, Vector dy) const {
        const Vector s = gate(x);
        return multiply_add(x * s, 1.F - s, s) * dy;
    }
};

/// Any other, through its scalar form.
struct OtherActivation {
    using OnLanes = void (*)(float* lanes);
    OnLanes to_values, to_slopes;

    static STOKER_INLINE Vector through(OnLanes function, Vector x) {
        float lanes[kLanes];
        store_vector(lanes, x);
        function(lanes);
        return load_vector(lanes);
    }
    STOKER_INLINE Vector value(Vector x) const { return through(to_values, x); }
    STOKER_INLINE Vector backward(Vector x, Vector dy) const { return through(to_slopes, x) * dy; }
};

template <Activation kind, bool slopes>
void activate_lanes(float* lanes) {
    STOKER_SIMD
    for (int i = 0; i < kLanes; ++i)
        lanes[i] = slopes ? activation_slope<kind>(lanes[i]) : activate<kind>(lanes[i]);
}

template <typename Visitor>
void with_vector_activation(Activation kind, Visitor visit) {
    switch (kind) {
        case Activation::linear: return visit(Linear{});
        case Activation::leaky: return visit(Rectifier{kLeakySlope});
        case Activation::relu: return visit(Rectifier{0});
        case Activation::mish: return visit(Mish{});
        case Activation::swish: return visit(Swish{});
        default: break;
    }
    OtherActivation other{};
    with_activation(kind, [&](auto constant) {
        constexpr Activation kKind = decltype(constant)::value;
        other = {activate_lanes<kKind, false>, activate_lanes<kKind, true>};
    });
    visit(other);
}

/// In place, in FP32.
void activate_pixels(Activation kind, const Tensor& y);

}  // namespace stoker::STOKER_LEVEL
