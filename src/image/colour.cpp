#include <algorithm>
#include <cmath>

#include "image/colour_kernels.h"
#include "stoker/base/system.h"
#include "stoker/image/transform.h"

namespace stoker {
namespace {

/// To the nearest, ties to even, in a form that vectorises on any CPU.
float nearest(float value) {
    constexpr float kNoFraction = 12582912;  // 1.5 × 2^23
    return (value + kNoFraction) - kNoFraction;
}

float lesser(float a, float b) {
    return a < b ? a : b;
}

float greater(float a, float b) {
    return a > b ? a : b;
}

void shift_pixel(float& red, float& green, float& blue, HsvShift shift) {
    const float top = greater(red, greater(green, blue));
    const float range = top - lesser(red, lesser(green, blue));
    const float side = top == red ? green - blue : top == green ? blue - red : red - green;
    const float start = top == red ? 0.0F : top == green ? 60.0F : 120.0F;
    float hue = nearest(side * 30 / greater(range, 1)) + start;
    hue += hue < 0 ? 180.0F : 0.0F;
    hue = lesser(greater(hue + shift.hue, 0), 255);
    hue -= hue >= 180 ? 180.0F : 0.0F;

    const float saturation = nearest(lesser(nearest(range * 255 / greater(top, 1)) * shift.saturation, 255));
    const float value = nearest(lesser(top * shift.value, 255));
    const float slope = value * saturation * (1.0F / (255 * 30));
    // A channel is full within 30 of its own hue, and falls to its least over the next 30.
    const auto channel = [&](float fall) { return nearest(value - slope * lesser(greater(fall, 0), 30)); };
    red = channel(60 - std::fabs(hue - 90));
    green = channel(std::fabs(hue - 60) - 30);
    blue = channel(std::fabs(hue - 120) - 30);
}

/// Planar blocks let the compiler use vectors.
void shift_row(const uint8_t* source, int width, HsvShift shift, bool mirror, uint8_t* target) {
    constexpr ptrdiff_t kBlock = 64;
    std::array<std::array<float, kBlock>, 3> planes;
    for (ptrdiff_t left = 0; left < width; left += kBlock) {
        const ptrdiff_t count = std::min(kBlock, width - left);
        for (ptrdiff_t i = 0; i < count; ++i) {
            const uint8_t* pixel = source + 3 * (mirror ? width - 1 - left - i : left + i);
            for (int c = 0; c < 3; ++c) planes[c][i] = pixel[c];
        }
        for (ptrdiff_t i = 0; i < count; ++i) shift_pixel(planes[0][i], planes[1][i], planes[2][i], shift);
        for (ptrdiff_t i = 0; i < count; ++i) {
            for (int c = 0; c < 3; ++c) target[3 * (left + i) + c] = static_cast<uint8_t>(planes[c][i]);
        }
    }
}

void shift_grey(ImageView source, float exposure, bool mirror, MutableImageView target) {
    std::array<uint8_t, 256> table;
    for (int i = 0; i < 256; ++i) table[i] = static_cast<uint8_t>(nearest(lesser(i * exposure, 255)));
    for (int y = 0; y < source.height; ++y) {
        const uint8_t* from = source.row(y);
        uint8_t* to = target.row(y);
        for (int x = 0; x < source.width; ++x) to[x] = table[from[mirror ? source.width - 1 - x : x]];
    }
}

}  // namespace

void shift_colours(ImageView source, const ColourShift& shift, bool mirror, MutableImageView target) {
    if (shift == ColourShift{}) return orient(source, {.flip_x = mirror}, target);
    if (source.channels == 1) return shift_grey(source, shift.exposure, mirror, target);

    const HsvShift hsv{nearest(179 * shift.hue), shift.saturation, shift.exposure};
    for (int y = 0; y < source.height; ++y) {
#ifdef STOKER_HAS_AVX
        if (cpu_info().vectors != VectorLevel::baseline &&
            shift_row_avx2(source.row(y), source.width, hsv, mirror, target.row(y))) {
            continue;
        }
#endif
        shift_row(source.row(y), source.width, hsv, mirror, target.row(y));
    }
}

}  // namespace stoker
