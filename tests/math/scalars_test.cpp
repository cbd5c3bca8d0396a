#include <cmath>

#include "stoker/math/activation.h"
#include "stoker/math/dropout.h"
#include "stoker/math/half.h"
#include "stoker/math/optimizer.h"
#include "support/support.h"

namespace stoker::test {
namespace {

template <typename T>
float rounded(float value) {
    T stored{};
    store(stored, value);
    return widen(stored);
}

/// Every finite value survives, and a midpoint goes to the neighbour with even bits.
template <typename T>
void check_rounding(uint16_t infinity) {
    int faults = 0;
    for (uint16_t bits = 0; bits + 1 < infinity; ++bits) {
        const float low = widen(T{bits});
        const float high = widen(T{static_cast<uint16_t>(bits + 1)});
        const float middle = low + (high - low) / 2;
        const bool right = low < high && rounded<T>(-low) == -low &&
                           rounded<T>(middle) == (bits % 2 == 0 ? low : high) &&
                           rounded<T>(std::nextafter(middle, high)) == high &&
                           rounded<T>(std::nextafter(middle, low)) == low;
        faults += right ? 0 : 1;
    }
    CHECK(faults == 0);
    CHECK(std::isnan(rounded<T>(NAN)));
    CHECK(rounded<T>(-INFINITY) == -INFINITY);
}

}  // namespace

TEST_CASE("16-bit values round to nearest even") {
    check_rounding<Float16>(0x7c00);
    check_rounding<BFloat16>(0x7f80);
    CHECK(widen(Float16{0x3c00}) == 1);
    CHECK(widen(Float16{1}) == 0x1p-24F);
    CHECK(rounded<Float16>(65519) == 65504);
    CHECK(rounded<Float16>(65520) == INFINITY);
}

TEST_CASE("the vectorisable exponential agrees with the C library's") {
    double worst = 0;
    for (int i = -8000; i <= 8000; ++i) {
        const float x = static_cast<float>(i) / 100;
        worst = std::max(worst, std::abs(bounded_exp(x) / std::exp(double{x}) - 1));
    }
    CHECK(worst < 4e-7);
}

TEST_CASE("activations stay finite far out, and pass on a NaN") {
    for (int index = 0; index < kActivationCount; ++index) {
        const auto activation = static_cast<Activation>(index);
        with_activation(activation, []<Activation kind>(ActivationConstant<kind>) {
            for (const float x : {-1e6F, -100.F, 100.F, 1e6F}) {
                CHECK(std::isfinite(activate<kind>(x)));
                CHECK(std::abs(activation_slope<kind>(x)) <= 1.101F);
            }
            CHECK(std::isnan(activate<kind>(NAN)));
        });
    }
}

TEST_CASE("dropout drops its share and keeps the mean") {
    constexpr int kCount = 100000;
    double sum = 0;
    int dropped = 0;
    for (int i = 0; i < kCount; ++i) {
        const float factor = dropout_factor(5, 3, i, 0.2F);
        sum += factor;
        dropped += factor == 0 ? 1 : 0;
    }
    CHECK(std::abs(dropped - 20000) < 500);
    CHECK(std::abs(sum / kCount - 1) < 0.01);
}

TEST_CASE("the loss scale halves on an overflow and doubles after a clean stretch") {
    LossScale scale{64, 3};
    for (const bool overflowed : {false, false, true, false, false}) scale.after_update(overflowed);
    CHECK(scale.scale == 32);
    scale.after_update(false);
    CHECK(scale.scale == 64);
    CHECK(scale.skipped_updates == 1);
}

}  // namespace stoker::test
