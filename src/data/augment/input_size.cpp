#include "stoker/data/input_size.h"

#include <algorithm>
#include <climits>
#include <cmath>

#include "stoker/base/random.h"

namespace stoker {
namespace {

constexpr int64_t kIterationsPerDraw = 10;
constexpr int64_t kLargestAtTheEnd = 100;

Size scaled(Size base, float factor, int step) {
    const auto side = [&](int length) {
        return static_cast<int>(std::lround(factor * length / step + 1)) * step;
    };
    const Size size{side(base.width), side(base.height)};
    return factor < 1 && (size.width > base.width || size.height > base.height) ? base : size;
}

float largest_factor(const AugmentSettings& augment) {
    return std::max(augment.random, 1 / augment.random);
}

/// The longer side grows evenly, in whole steps, and the other keeps the aspect as well as it can.
Size grown(const SizeSchedule& sizes, int64_t iteration) {
    const AugmentSettings& augment = sizes.augment;
    const int64_t end = std::llround(double{augment.size_grown} *
                                     static_cast<double>(std::min<int64_t>(sizes.max_batches, INT_MAX)));
    if (augment.size_start >= 1 || iteration >= end) return sizes.base;
    const int step = augment.resize_step, longer = std::max(sizes.base.width, sizes.base.height);
    const auto in_steps = [&](double length) {
        return std::max(1, static_cast<int>(std::lround(length / step)));
    };
    const int first = in_steps(double{augment.size_start} * longer), full = (longer + step - 1) / step;
    const auto steps = first + (full - first) * iteration / end;
    const double factor = static_cast<double>(steps) * step / longer;
    const auto side = [&](int length) { return std::min(length, in_steps(factor * length) * step); };
    return {side(sizes.base.width), side(sizes.base.height)};
}

}  // namespace

Size SizeSchedule::at(int64_t iteration) const {
    const Size middle = grown(*this, iteration);
    if (augment.random <= 0) return middle;
    const int64_t draw = iteration / kIterationsPerDraw;
    // Starting with the largest size shows at once whether it fits the device.
    if (draw == 0 || draw * kIterationsPerDraw > max_batches - kLargestAtTheEnd)
        return scaled(middle, largest_factor(augment), augment.resize_step);
    Random random(seed, Purpose::input_size, {static_cast<uint64_t>(draw)});
    return scaled(middle, random.scale(largest_factor(augment)), augment.resize_step);
}

Size SizeSchedule::typical() const {
    SizeSchedule endless{base, augment, 0, INT64_MAX};
    endless.augment.size_start = 1;
    std::array<Size, 1000> sizes;
    const auto area = [](Size size) { return static_cast<double>(size.width) * size.height; };
    double mean = 0;
    for (int64_t draw = 0; draw < std::ssize(sizes); ++draw) {
        sizes[draw] = endless.at(draw * kIterationsPerDraw);
        mean += area(sizes[draw]) / sizes.size();
    }
    return std::ranges::min(sizes, {}, [&](Size size) { return std::abs(area(size) - mean); });
}

Size SizeSchedule::largest() const {
    return augment.random <= 0 ? base : scaled(base, largest_factor(augment), augment.resize_step);
}

}  // namespace stoker
