// Resizing and blurring for a build without OpenCV.

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "stoker/base/per_thread.h"
#include "stoker/image/transform.h"
#include "stoker/math/resample.h"

namespace stoker {
namespace {

struct Tap {
    int index;
    float weight;
};

/// The same number of taps for each target pixel along one axis.
struct Filter {
    size_t length = 0;
    std::vector<Tap> taps;

    void start(size_t taps_for_each) {
        length = taps_for_each;
        taps.clear();
    }
    std::span<const Tap> at(int target) const { return {taps.data() + target * length, length}; }
};

struct WorkSpace {
    Filter across, down;
    std::vector<float> row;
    std::vector<LinearTaps> columns;
    std::vector<int16_t> top, bottom;  ///< Source rows, resized across.
};

WorkSpace& work_space() {
    return per_thread<WorkSpace>();
}

void make_area(int source, int target, Filter& filter) {
    const double step = static_cast<double>(source) / target;
    filter.start(static_cast<size_t>(std::ceil(step)) + 1);
    for (int i = 0; i < target; ++i) {
        const double begin = i * step;
        for (size_t tap = 0; tap < filter.length; ++tap) {
            const int index = static_cast<int>(begin) + static_cast<int>(tap);
            const double covered = std::min(begin + step, index + 1.0) - std::max<double>(begin, index);
            filter.taps.push_back(
                {std::min(index, source - 1), static_cast<float>(std::max(covered, 0.0) / step)});
        }
    }
}

/// Mirrors at the centres of the first and the last pixel.
int reflect(int index, int size) {
    if (size == 1) return 0;
    const int folded = std::abs(index) % (2 * size - 2);
    return folded < size ? folded : 2 * size - 2 - folded;
}

void make_gaussian(int size, int side, Filter& filter) {
    const int radius = side / 2;
    const float sigma = 0.3F * static_cast<float>(radius - 1) + 0.8F;
    filter.start(side);
    float total = 0;
    for (int offset = -radius; offset <= radius; ++offset) {
        const float weight = std::exp(static_cast<float>(-offset * offset) / (2 * sigma * sigma));
        filter.taps.push_back({reflect(offset, size), weight});
        total += weight;
    }
    for (Tap& tap : filter.taps) tap.weight /= total;
    for (int i = 1; i < size; ++i) {
        for (int tap = 0; tap < side; ++tap) {
            filter.taps.push_back({reflect(i + tap - radius, size), filter.taps[tap].weight});
        }
    }
}

template <int kChannels>
void filter_across(const float* row, const Filter& filter, int width, uint8_t* target) {
    for (int x = 0; x < width; ++x, target += kChannels) {
        std::array<float, kChannels> sums;
        sums.fill(0.5F);
        for (const Tap& tap : filter.at(x)) {
            for (int c = 0; c < kChannels; ++c) sums[c] += tap.weight * row[tap.index * kChannels + c];
        }
        for (int c = 0; c < kChannels; ++c) target[c] = static_cast<uint8_t>(sums[c]);
    }
}

void apply(ImageView source, WorkSpace& space, MutableImageView target) {
    const size_t bytes = source.row_bytes();
    for (int y = 0; y < target.height; ++y) {
        space.row.assign(bytes, 0);
        float* row = space.row.data();
        for (const Tap tap : space.down.at(y)) {
            const uint8_t* from = source.row(tap.index);
            for (size_t i = 0; i < bytes; ++i) row[i] += tap.weight * from[i];
        }
        (source.channels == 1   ? filter_across<1>
         : source.channels == 3 ? filter_across<3>
                                : filter_across<4>)(row, space.across, target.width, target.row(y));
    }
}

template <int kChannels>
void resize_across(const uint8_t* row, std::span<const LinearTaps> columns, int16_t* target) {
    for (const LinearTaps taps : columns) {
        const uint8_t* left = row + ptrdiff_t{taps.first} * kChannels;
        const uint8_t* right = row + ptrdiff_t{taps.second} * kChannels;
        for (int c = 0; c < kChannels; ++c) *target++ = static_cast<int16_t>(taps.across(left[c], right[c]));
    }
}

}  // namespace

void resize_linear(ImageView source, MutableImageView target) {
    WorkSpace& space = work_space();
    space.columns.resize(target.width);
    for (int x = 0; x < target.width; ++x) space.columns[x] = LinearTaps::at(x, source.width, target.width);
    const size_t bytes = target.row_bytes();
    space.top.resize(bytes);
    space.bottom.resize(bytes);
    const auto across = source.channels == 1   ? resize_across<1>
                        : source.channels == 3 ? resize_across<3>
                                               : resize_across<4>;
    int top_row = -1, bottom_row = -1;
    for (int y = 0; y < target.height; ++y) {
        const LinearTaps rows = LinearTaps::at(y, source.height, target.height);
        if (rows.first != top_row && rows.first == bottom_row) {
            std::swap(space.top, space.bottom);
            std::swap(top_row, bottom_row);
        }
        if (std::exchange(top_row, rows.first) != rows.first)
            across(source.row(top_row), space.columns, space.top.data());
        if (std::exchange(bottom_row, rows.second) != rows.second)
            across(source.row(bottom_row), space.columns, space.bottom.data());
        const int16_t *top = space.top.data(), *bottom = space.bottom.data();
        uint8_t* row = target.row(y);
        for (size_t i = 0; i < bytes; ++i) row[i] = static_cast<uint8_t>(rows.down(top[i], bottom[i]));
    }
}

void resize_area(ImageView source, MutableImageView target) {
    WorkSpace& space = work_space();
    make_area(source.width, target.width, space.across);
    make_area(source.height, target.height, space.down);
    apply(source, space, target);
}

void gaussian_blur(ImageView source, int side, MutableImageView target) {
    WorkSpace& space = work_space();
    make_gaussian(source.width, side, space.across);
    make_gaussian(source.height, side, space.down);
    apply(source, space, target);
}

}  // namespace stoker
