// Compiled for AVX2. It includes nothing with inline functions that other files could share.

#include <immintrin.h>

#include <cstddef>

#include "image/colour_kernels.h"

namespace stoker {
namespace {

constexpr int kLanes = 8;

__m256 all(float value) {
    return _mm256_set1_ps(value);
}

__m256 nearest(__m256 value) {
    return _mm256_cvtepi32_ps(_mm256_cvtps_epi32(value));
}

__m256 clamp(__m256 value, float high) {
    return _mm256_min_ps(_mm256_max_ps(value, _mm256_setzero_ps()), all(high));
}

__m256 distance(__m256 value, float point) {
    return _mm256_andnot_ps(all(-0.0F), _mm256_sub_ps(value, all(point)));
}

/// Eight pixels are 24 bytes. The low half of a register holds bytes 0..15 and the high half 8..23, or
/// the other way round for a mirror; this shuffle then leaves one channel in eight 32-bit lanes.
__m256i channel_picker(int channel, bool mirror) {
    const __m256i pixels =
        mirror ? _mm256_setr_epi32(13, 10, 7, 4, 9, 6, 3, 0) : _mm256_setr_epi32(0, 3, 6, 9, 4, 7, 10, 13);
    return _mm256_add_epi32(pixels, _mm256_set1_epi32(channel - 256));  // Negative bytes give zeros.
}

__m256 shifted_hue(__m256 red, __m256 green, __m256 blue, __m256 top, __m256 range, __m256 shift) {
    const __m256 is_red = _mm256_cmp_ps(top, red, _CMP_EQ_OQ);
    const __m256 is_green = _mm256_cmp_ps(top, green, _CMP_EQ_OQ);
    __m256 side = _mm256_blendv_ps(_mm256_sub_ps(red, green), _mm256_sub_ps(blue, red), is_green);
    side = _mm256_blendv_ps(side, _mm256_sub_ps(green, blue), is_red);
    const __m256 start = _mm256_andnot_ps(is_red, _mm256_sub_ps(all(120), _mm256_and_ps(is_green, all(60))));
    __m256 hue = nearest(_mm256_div_ps(_mm256_mul_ps(side, all(30)), _mm256_max_ps(range, all(1))));
    hue = _mm256_add_ps(hue, start);
    hue = _mm256_add_ps(hue, _mm256_and_ps(_mm256_cmp_ps(hue, _mm256_setzero_ps(), _CMP_LT_OQ), all(180)));
    hue = clamp(_mm256_add_ps(hue, shift), 255);
    return _mm256_sub_ps(hue, _mm256_and_ps(_mm256_cmp_ps(hue, all(180), _CMP_GE_OQ), all(180)));
}

void store_pixels(__m256i red, __m256i green, __m256i blue, uint8_t* target) {
    const __m256i words =
        _mm256_or_si256(red, _mm256_or_si256(_mm256_slli_epi32(green, 8), _mm256_slli_epi32(blue, 16)));
    const __m128i squeeze = _mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, -1, -1, -1, -1);
    const __m256i bytes =
        _mm256_permutevar8x32_epi32(_mm256_shuffle_epi8(words, _mm256_broadcastsi128_si256(squeeze)),
                                    _mm256_setr_epi32(0, 1, 2, 4, 5, 6, 3, 7));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(target), _mm256_castsi256_si128(bytes));
    _mm_storel_epi64(reinterpret_cast<__m128i*>(target + 16), _mm256_extracti128_si256(bytes, 1));
}

/// A stretch of pixels between the two halves of the work. One loop for both would be a chain of
/// dependent steps too long for the CPU to overlap.
struct Block {
    static constexpr int kVectors = 32;
    __m256 hue[kVectors], saturation[kVectors], value[kVectors];
};

void to_hsv(const uint8_t* source, int vectors, HsvShift shift, bool mirror, Block& block) {
    const __m256i pickers[] = {channel_picker(0, mirror), channel_picker(1, mirror),
                               channel_picker(2, mirror)};
    const ptrdiff_t step = mirror ? -3 * kLanes : 3 * kLanes;
    const ptrdiff_t low = mirror ? 8 : 0;
    for (int i = 0; i < vectors; ++i) {
        const uint8_t* pixels = source + i * step;
        const __m256i bytes = _mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(pixels + 8 - low),
                                                  reinterpret_cast<const __m128i*>(pixels + low));
        const __m256 red = _mm256_cvtepi32_ps(_mm256_shuffle_epi8(bytes, pickers[0]));
        const __m256 green = _mm256_cvtepi32_ps(_mm256_shuffle_epi8(bytes, pickers[1]));
        const __m256 blue = _mm256_cvtepi32_ps(_mm256_shuffle_epi8(bytes, pickers[2]));
        const __m256 top = _mm256_max_ps(red, _mm256_max_ps(green, blue));
        const __m256 range = _mm256_sub_ps(top, _mm256_min_ps(red, _mm256_min_ps(green, blue)));
        block.hue[i] = shifted_hue(red, green, blue, top, range, all(shift.hue));
        block.saturation[i] = _mm256_div_ps(_mm256_mul_ps(range, all(255)), _mm256_max_ps(top, all(1)));
        block.value[i] = nearest(_mm256_min_ps(_mm256_mul_ps(top, all(shift.value)), all(255)));
    }
}

void to_rgb(const Block& block, int vectors, HsvShift shift, uint8_t* target) {
    for (ptrdiff_t i = 0; i < vectors; ++i) {
        const __m256 hue = block.hue[i];
        const __m256 value = block.value[i];
        const __m256 saturation = nearest(
            _mm256_min_ps(_mm256_mul_ps(nearest(block.saturation[i]), all(shift.saturation)), all(255)));
        const __m256 slope = _mm256_mul_ps(_mm256_mul_ps(value, saturation), all(1.0F / (255 * 30)));
        const auto channel = [&](__m256 fall) {
            return _mm256_cvtps_epi32(_mm256_sub_ps(value, _mm256_mul_ps(slope, clamp(fall, 30))));
        };
        store_pixels(channel(_mm256_sub_ps(all(60), distance(hue, 90))),
                     channel(_mm256_sub_ps(distance(hue, 60), all(30))),
                     channel(_mm256_sub_ps(distance(hue, 120), all(30))), target + i * 3 * kLanes);
    }
}

}  // namespace

bool shift_row_avx2(const uint8_t* source, int width, HsvShift shift, bool mirror, uint8_t* target) {
    if (width < kLanes) return false;
    Block block;
    for (ptrdiff_t done = 0; done < width;) {
        if (width - done < kLanes) done = width - kLanes;  // The last vector overlaps the one before.
        const int whole = static_cast<int>((width - done) / kLanes);
        const int vectors = whole < Block::kVectors ? whole : Block::kVectors;
        to_hsv(source + 3 * (mirror ? width - done - kLanes : done), vectors, shift, mirror, block);
        to_rgb(block, vectors, shift, target + 3 * done);
        done += static_cast<ptrdiff_t>(vectors) * kLanes;
    }
    return true;
}

}  // namespace stoker
