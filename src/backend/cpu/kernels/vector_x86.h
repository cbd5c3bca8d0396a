#pragma once

#if defined(__GNUC__) && !defined(__clang__)
// GCC 12 warns of the registers that its own AVX-512 intrinsics leave undefined on purpose.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#include <immintrin.h>
#pragma GCC diagnostic pop
#else
#include <immintrin.h>
#endif

#include "stoker/math/half.h"

// vector.h's primitives on SSE2, AVX2 and AVX-512.

namespace stoker::STOKER_LEVEL {

#if STOKER_LANES == 16
using Floats = __m512;
using Integers = __m512i;
#define STOKER_MM(name) _mm512_##name
#define STOKER_MM_BITS(floats) _mm512_castps_si512(floats)
#define STOKER_MM_FLOATS(bits) _mm512_castsi512_ps(bits)
#elif STOKER_LANES == 8
using Floats = __m256;
using Integers = __m256i;
#define STOKER_MM(name) _mm256_##name
#define STOKER_MM_BITS(floats) _mm256_castps_si256(floats)
#define STOKER_MM_FLOATS(bits) _mm256_castsi256_ps(bits)
#else
using Floats = __m128;
using Integers = __m128i;
#define STOKER_MM(name) _mm_##name
#define STOKER_MM_BITS(floats) _mm_castps_si128(floats)
#define STOKER_MM_FLOATS(bits) _mm_castsi128_ps(bits)
#endif

struct Vector {
    Floats lanes;

    Vector() = default;
    STOKER_INLINE Vector(Floats values) : lanes(values) {}
    STOKER_INLINE Vector(float value) : lanes(STOKER_MM(set1_ps)(value)) {}

    friend STOKER_INLINE Vector operator+(Vector a, Vector b) { return STOKER_MM(add_ps)(a.lanes, b.lanes); }
    friend STOKER_INLINE Vector operator-(Vector a, Vector b) { return STOKER_MM(sub_ps)(a.lanes, b.lanes); }
    friend STOKER_INLINE Vector operator*(Vector a, Vector b) { return STOKER_MM(mul_ps)(a.lanes, b.lanes); }
    friend STOKER_INLINE Vector operator/(Vector a, Vector b) { return STOKER_MM(div_ps)(a.lanes, b.lanes); }
    // The instructions pass on a NaN in their second operand, and these in their first.
    friend STOKER_INLINE Vector larger(Vector a, Vector b) { return STOKER_MM(max_ps)(b.lanes, a.lanes); }
    friend STOKER_INLINE Vector smaller(Vector a, Vector b) { return STOKER_MM(min_ps)(b.lanes, a.lanes); }
};

STOKER_INLINE Vector multiply_add(Vector a, Vector b, Vector c) {
#if STOKER_LANES == 4
    return a * b + c;
#else
    return STOKER_MM(fmadd_ps)(a.lanes, b.lanes, c.lanes);
#endif
}

STOKER_INLINE Vector quotient(Vector a, Vector x) {
#if STOKER_LANES == 16
    // Dividing is slow at this width. One step of Newton's method makes 14 bits into 23.
    const Vector guess = _mm512_rcp14_ps(x.lanes);
    return a * multiply_add(guess, _mm512_fnmadd_ps(x.lanes, guess.lanes, _mm512_set1_ps(1)), guess);
#else
    return a / x;
#endif
}

STOKER_INLINE Vector where_above(Vector x, Vector limit, Vector above, Vector otherwise) {
#if STOKER_LANES == 16
    return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(x.lanes, limit.lanes, _CMP_GT_OQ), otherwise.lanes,
                                above.lanes);
#elif STOKER_LANES == 8
    return _mm256_blendv_ps(otherwise.lanes, above.lanes, _mm256_cmp_ps(x.lanes, limit.lanes, _CMP_GT_OQ));
#else
    const Floats mask = _mm_cmpgt_ps(x.lanes, limit.lanes);
    return _mm_or_ps(_mm_and_ps(mask, above.lanes), _mm_andnot_ps(mask, otherwise.lanes));
#endif
}

STOKER_INLINE Vector low_bits_as_exponent(Vector x) {
    return STOKER_MM_FLOATS(STOKER_MM(slli_epi32)(STOKER_MM_BITS(x.lanes), 23));
}

STOKER_INLINE Vector load_vector(const float* source) {
    return STOKER_MM(loadu_ps)(source);
}

STOKER_INLINE void store_vector(float* target, Vector value) {
    STOKER_MM(storeu_ps)(target, value.lanes);
}

STOKER_INLINE Vector load_vector(const BFloat16* source) {
#if STOKER_LANES == 16
    const Integers words =
        _mm512_cvtepu16_epi32(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(source)));
#elif STOKER_LANES == 8
    const Integers words = _mm256_cvtepu16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(source)));
#else
    const Integers words =
        _mm_unpacklo_epi16(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(source)), _mm_setzero_si128());
#endif
    return STOKER_MM_FLOATS(STOKER_MM(slli_epi32)(words, 16));
}

STOKER_INLINE void store_vector(BFloat16* target, Vector value) {
    const Integers bits = STOKER_MM_BITS(value.lanes);
    const Integers odd = STOKER_MM(srli_epi32)(STOKER_MM(slli_epi32)(bits, 15), 31);
    const Integers rounded =
        STOKER_MM(add_epi32)(bits, STOKER_MM(add_epi32)(odd, STOKER_MM(set1_epi32)(0x7fff)));
    // Rounding could turn a NaN into a number. Only a NaN fails this comparison.
    const Vector kept = where_above(larger(value, 0.F), -1.F, STOKER_MM_FLOATS(rounded),
                                    STOKER_MM_FLOATS(STOKER_MM(set1_epi32)(0x7fc00000)));
    const Integers words = STOKER_MM(srai_epi32)(STOKER_MM_BITS(kept.lanes), 16);
#if STOKER_LANES == 16
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(target), _mm512_cvtepi32_epi16(words));
#elif STOKER_LANES == 8
    _mm_storeu_si128(reinterpret_cast<__m128i*>(target),
                     _mm_packs_epi32(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1)));
#else
    _mm_storel_epi64(reinterpret_cast<__m128i*>(target), _mm_packs_epi32(words, words));
#endif
}

STOKER_INLINE Vector load_first(const float* source, int count) {
#if STOKER_LANES == 16
    return _mm512_maskz_loadu_ps(static_cast<__mmask16>((1U << count) - 1), source);
#elif STOKER_LANES == 8
    return _mm256_maskload_ps(
        source, _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)));
#else
    return _mm_setr_ps(source[0], count > 1 ? source[1] : 0, count > 2 ? source[2] : 0,
                       count > 3 ? source[3] : 0);
#endif
}

STOKER_INLINE void store_first(float* target, int count, Vector value) {
#if STOKER_LANES == 16
    _mm512_mask_storeu_ps(target, static_cast<__mmask16>((1U << count) - 1), value.lanes);
#else
    // AVX2 has a masked store, but it is slow on AMD's CPUs.
#if STOKER_LANES == 8
    __m128 quad = _mm256_castps256_ps128(value.lanes);
    if (count > 4) {
        _mm_storeu_ps(target, quad);
        quad = _mm256_extractf128_ps(value.lanes, 1);
        target += 4;
        count -= 4;
    }
#else
    const __m128 quad = value.lanes;
#endif
    if (count == 4) return _mm_storeu_ps(target, quad);
    _mm_store_ss(target, quad);
    if (count > 1) _mm_store_ss(target + 1, _mm_shuffle_ps(quad, quad, 1));
    if (count > 2) _mm_store_ss(target + 2, _mm_movehl_ps(quad, quad));
#endif
}

STOKER_INLINE void transpose_4x4(const float* source, ptrdiff_t source_step, float* target,
                                 ptrdiff_t target_step) {
    __m128 a = _mm_loadu_ps(source), b = _mm_loadu_ps(source + source_step);
    __m128 c = _mm_loadu_ps(source + 2 * source_step), d = _mm_loadu_ps(source + 3 * source_step);
    _MM_TRANSPOSE4_PS(a, b, c, d);
    _mm_storeu_ps(target, a);
    _mm_storeu_ps(target + target_step, b);
    _mm_storeu_ps(target + 2 * target_step, c);
    _mm_storeu_ps(target + 3 * target_step, d);
}

STOKER_INLINE void prefetch(const float* address) {
    _mm_prefetch(reinterpret_cast<const char*>(address), _MM_HINT_T1);
}

#undef STOKER_MM
#undef STOKER_MM_BITS
#undef STOKER_MM_FLOATS

}  // namespace stoker::STOKER_LEVEL
