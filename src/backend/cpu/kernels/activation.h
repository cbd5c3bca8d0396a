#pragma once

#include "backend/cpu/kernels/quad.h"
#include "stoker/backend/tensor.h"
#include "stoker/math/activation.h"

// The common activations of math/activation.h on a Vector or a Quad. Each has value(x), and backward(x, dy),
// which is dy times the slope at x.

namespace stoker::STOKER_LEVEL {

/// e^x to about 3e-7, for x within ±80.
template <typename V>
STOKER_INLINE V exponential(V x) {
    constexpr float kRounder = 12582912.F + 127;  // adding it leaves a float's exponent in the low bits
    const V shifted = multiply_add(x, 1.44269504F, kRounder);
    const V r = multiply_add(shifted - kRounder, -0.693147181F, x);
    // The polynomial of this degree with the least relative error for |r| <= ln 2 / 2.
    V sum = multiply_add(r, 0.00829031295F, 0.0418979379F);
    sum = multiply_add(r, sum, 0.166676363F);
    sum = multiply_add(r, sum, 0.499991495F);
    sum = multiply_add(r, sum, 0.999999707F);
    return multiply_add(r, sum, 1.F) * low_bits_as_exponent(shifted);
}

struct Linear {
    template <typename V>
    STOKER_INLINE V value(V x) const {
        return x;
    }
    template <typename V>
    STOKER_INLINE V backward(V /*x*/, V dy) const {
        return dy;
    }
};

struct Rectifier {
    float slope;  ///< For x below 0.

    template <typename V>
    STOKER_INLINE V value(V x) const {
        return larger(x, x * slope);
    }
    template <typename V>
    STOKER_INLINE V backward(V x, V dy) const {
        return where_above(x, 0.F, dy, dy * slope);
    }
};

struct Mish {
    template <typename V>
    static STOKER_INLINE V grown(V x) {
        return exponential(smaller(larger(x, -80.F), 20.F));
    }

    template <typename V>
    STOKER_INLINE V value(V x) const {
        const V e = grown(x), n = e * (e + 2.F);
        return x * quotient(n, n + 2.F);
    }
    template <typename V>
    STOKER_INLINE V backward(V x, V dy) const {
        const V e = grown(x), n = e * (e + 2.F), inverse = quotient(1.F, n + 2.F);
        return multiply_add(x * 4.F, (n - e) * inverse, n) * inverse * dy;
    }
};

struct Swish {
    template <typename V>
    static STOKER_INLINE V gate(V x) {
        return quotient(1.F, 1.F + exponential(smaller(larger(0.F - x, -80.F), 80.F)));
    }

    template <typename V>
    STOKER_INLINE V value(V x) const {
        return x * gate(x);
    }
    template <typename V>
    STOKER_INLINE V backward(V x, V dy) const {
        const V s = gate(x);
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
    static STOKER_INLINE Quad through(OnLanes function, Quad x) {
        return {through(function, x.a), through(function, x.b), through(function, x.c),
                through(function, x.d)};
    }
    template <typename V>
    STOKER_INLINE V value(V x) const {
        return through(to_values, x);
    }
    template <typename V>
    STOKER_INLINE V backward(V x, V dy) const {
        return through(to_slopes, x) * dy;
    }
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
