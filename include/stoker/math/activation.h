#pragma once

#include <type_traits>

#include "stoker/math/scalar.h"

namespace stoker {

enum class Activation : int32_t { linear, leaky, relu, logistic, mish, swish };

template <Activation kind>
STOKER_INLINE float activate(float x) {
    if constexpr (kind == Activation::leaky) {
        return larger(x, 0.1F * x);
    } else if constexpr (kind == Activation::relu) {
        return larger(x, 0.F);
    } else if constexpr (kind == Activation::logistic) {
        return logistic(x);
    } else if constexpr (kind == Activation::swish) {
        return x * logistic(x);
    } else if constexpr (kind == Activation::mish) {
        // tanh(ln(1 + e)) = n / (n + 2): one exponential, no logarithm.
        const float e = bounded_exp(smaller(x, 20.F));
        const float n = e * (e + 2);
        return x * (n / (n + 2));
    } else {
        return x;
    }
}

/// The derivative at the activation's input x.
template <Activation kind>
STOKER_INLINE float activation_slope([[maybe_unused]] float x) {
    if constexpr (kind == Activation::leaky) {
        return x > 0 ? 1.F : 0.1F;
    } else if constexpr (kind == Activation::relu) {
        return x > 0 ? 1.F : 0.F;
    } else if constexpr (kind == Activation::logistic) {
        const float s = logistic(x);
        return s * (1 - s);
    } else if constexpr (kind == Activation::swish) {
        const float s = logistic(x);
        return s + x * s * (1 - s);
    } else if constexpr (kind == Activation::mish) {
        const float e = bounded_exp(smaller(x, 20.F));
        const float n = e * (e + 2);
        const float inverse = 1 / (n + 2);
        return (n + 4 * x * (e * (e + 1) * inverse)) * inverse;
    } else {
        return 1;
    }
}

template <Activation kind>
using ActivationConstant = std::integral_constant<Activation, kind>;

/// Calls `visit` with the activation as a compile-time constant: `decltype(constant)::value`.
template <typename Visitor>
void with_activation(Activation kind, Visitor&& visit) {
    switch (kind) {
        case Activation::linear: return visit(ActivationConstant<Activation::linear>{});
        case Activation::leaky: return visit(ActivationConstant<Activation::leaky>{});
        case Activation::relu: return visit(ActivationConstant<Activation::relu>{});
        case Activation::logistic: return visit(ActivationConstant<Activation::logistic>{});
        case Activation::mish: return visit(ActivationConstant<Activation::mish>{});
        case Activation::swish: return visit(ActivationConstant<Activation::swish>{});
    }
}

}  // namespace stoker
