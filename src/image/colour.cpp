#include <algorithm>

#include "image/colour_kernels.h"
#include "stoker/base/system.h"
#include "stoker/image/transform.h"

namespace stoker {
namespace {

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
        for (ptrdiff_t i = 0; i < count; ++i) shift.apply(planes[0][i], planes[1][i], planes[2][i]);
        for (ptrdiff_t i = 0; i < count; ++i) {
            for (int c = 0; c < 3; ++c) target[3 * (left + i) + c] = static_cast<uint8_t>(planes[c][i]);
        }
    }
}

void shift_grey(ImageView source, HsvShift shift, bool mirror, MutableImageView target) {
    std::array<uint8_t, 256> table;
    for (int i = 0; i < 256; ++i) table[i] = static_cast<uint8_t>(shift.expose(i));
    for (int y = 0; y < source.height; ++y) {
        const uint8_t* from = source.row(y);
        uint8_t* to = target.row(y);
        for (int x = 0; x < source.width; ++x) to[x] = table[from[mirror ? source.width - 1 - x : x]];
    }
}

}  // namespace

void shift_colours(ImageView source, const ColourShift& shift, bool mirror, MutableImageView target) {
    if (shift == ColourShift{}) return orient(source, {.flip_x = mirror}, target);
    const HsvShift hsv = HsvShift::of(shift.hue, shift.saturation, shift.exposure);
    if (source.channels == 1) return shift_grey(source, hsv, mirror, target);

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
