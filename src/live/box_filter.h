#pragma once

#include <algorithm>
#include <array>

#include "stoker/math/box.h"

namespace stoker {

/// A Kalman filter for a box whose centre and size change at a steady rate. The noise of each coordinate is
/// its own, so the filter falls apart into four small ones.
class BoxFilter {
public:
    explicit BoxFilter(const Box& box) {
        const std::array<double, 4> seen = coordinates(box);
        for (int i = 0; i < 4; ++i) axes_[i].value = seen[i];
        for (int i = 0; i < 4; ++i) {
            axes_[i].value_variance = square(2 * kValueNoise * side(i));
            axes_[i].rate_variance = square(10 * kRateNoise * side(i));
        }
    }

    Box box() const {
        return {static_cast<float>(axes_[0].value), static_cast<float>(axes_[1].value),
                static_cast<float>(side(0)), static_cast<float>(side(1))};
    }

    /// The noise is integrated over the time, so one long step does what many short ones would.
    void predict(double seconds) {
        const double t = seconds * kStepsPerSecond;
        for (int i = 0; i < 4; ++i) {
            Axis& axis = axes_[i];
            const double value_noise = square(kValueNoise * side(i)),
                         rate_noise = square(kRateNoise * side(i));
            axis.value += t * axis.rate;
            axis.value_variance +=
                t * (2 * axis.covariance + t * axis.rate_variance + value_noise + t * t * rate_noise / 3);
            axis.covariance += t * (axis.rate_variance + t * rate_noise / 2);
            axis.rate_variance += t * rate_noise;
        }
    }

    void correct(const Box& box) {
        const std::array<double, 4> seen = coordinates(box);
        for (int i = 0; i < 4; ++i) {
            Axis& axis = axes_[i];
            const double surprise = seen[i] - axis.value, variance = sighting_variance(i);
            const double value_gain = axis.value_variance / variance, rate_gain = axis.covariance / variance;
            axis.value += value_gain * surprise;
            axis.rate += rate_gain * surprise;
            axis.rate_variance -= rate_gain * axis.covariance;
            axis.covariance *= 1 - value_gain;
            axis.value_variance *= 1 - value_gain;
        }
    }

    /// The square of the Mahalanobis distance from where the box is expected.
    double distance2(const Box& box) const {
        const std::array<double, 4> seen = coordinates(box);
        double sum = 0;
        for (int i = 0; i < 4; ++i) sum += square(seen[i] - axes_[i].value) / sighting_variance(i);
        return sum;
    }

    /// A box shrinks as its object goes behind another, and must not go on until nothing is left.
    void hold_size() { axes_[2].rate = axes_[3].rate = 0; }

private:
    // ByteTrack's deviations, as shares of the box's side, for a step of one frame of its videos.
    static constexpr double kValueNoise = 1. / 20, kRateNoise = 1. / 160, kStepsPerSecond = 30;

    struct Axis {
        double value = 0, rate = 0;
        double value_variance = 0, covariance = 0, rate_variance = 0;
    };

    static double square(double x) { return x * x; }
    static std::array<double, 4> coordinates(const Box& box) { return {box.x, box.y, box.w, box.h}; }

    /// The box's extent in the direction of coordinate `i`.
    double side(int i) const { return std::max(axes_[2 + i % 2].value, 1e-4); }
    double sighting_variance(int i) const { return axes_[i].value_variance + square(kValueNoise * side(i)); }

    std::array<Axis, 4> axes_;
};

}  // namespace stoker
