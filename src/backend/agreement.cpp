#include "stoker/backend/agreement.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "stoker/math/half.h"

namespace stoker {
namespace {

template <typename T>
void add_pixels(Backend& backend, const Tensor& tensor, size_t first, size_t pixels,
                std::vector<float>& values) {
    std::vector<T> stored((pixels - 1) * tensor.stride + tensor.channels);
    backend.download_now(stored.data(), tensor.pixel<T>(first), stored.size() * sizeof(T));
    for (size_t pixel = 0; pixel < pixels; ++pixel) {
        for (int channel = 0; channel < tensor.channels; ++channel)
            values.push_back(widen(stored[pixel * tensor.stride + channel]));
    }
}

}  // namespace

std::vector<float> sample_values(Backend& backend, const Tensor& tensor) {
    constexpr size_t kValuesAtEachPlace = size_t{1} << 16;
    const size_t pixels = std::clamp<size_t>(kValuesAtEachPlace / tensor.stride, 1, tensor.pixels());
    const size_t last = tensor.pixels() - pixels;
    const auto add = tensor.type == DataType::f32   ? add_pixels<float>
                     : tensor.type == DataType::f16 ? add_pixels<Float16>
                                                    : add_pixels<BFloat16>;
    std::vector<float> values;
    add(backend, tensor, 0, pixels, values);
    if (last == 0) return values;
    add(backend, tensor, last / 2, pixels, values);
    add(backend, tensor, last, pixels, values);
    return values;
}

std::string disagreement(std::span<const float> expected, std::span<const float> found, double tolerance) {
    constexpr double kOutlier = 4;
    // Below this size, fp16 runs out of digits.
    constexpr double kLeastSize = 1e-4;
    double squares = 0, squared_errors = 0, largest = kLeastSize, worst = 0;
    for (size_t i = 0; i < expected.size(); ++i) {
        const double value = expected[i], error = std::abs(found[i] - value);
        if (!std::isfinite(error)) return fmt::format("it gave {} where {} is right", found[i], expected[i]);
        squares += value * value + kLeastSize * kLeastSize;
        squared_errors += error * error;
        largest = std::max(largest, std::abs(value));
        worst = std::max(worst, error);
    }
    if (squared_errors > tolerance * tolerance * squares)
        return fmt::format("its values are off by {:.2g} of their size", std::sqrt(squared_errors / squares));
    if (worst > kOutlier * tolerance * largest)
        return fmt::format("one of its values is off by {:.2g} of the largest", worst / largest);
    return {};
}

}  // namespace stoker
