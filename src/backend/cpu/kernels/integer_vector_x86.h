#pragma once

#include <cstdint>
#include <cstring>

#include "backend/cpu/kernels/vector.h"

// integer_vector.h's primitives on SSE2, AVX2 and AVX-512, the last two with VNNI if STOKER_VNNI is 1.

namespace stoker::STOKER_LEVEL {

#if STOKER_LANES == 16
#define STOKER_MM(name) _mm512_##name
#define STOKER_MM_WHOLE(name) _mm512_##name##_si512
#define STOKER_MM_VNNI(name) _mm512_##name##_epi32
#elif STOKER_LANES == 8
#define STOKER_MM(name) _mm256_##name
#define STOKER_MM_WHOLE(name) _mm256_##name##_si256
#define STOKER_MM_VNNI(name) _mm256_##name##_avx_epi32
#else
#define STOKER_MM(name) _mm_##name
#define STOKER_MM_WHOLE(name) _mm_##name##_si128
#endif

struct Words {
    Integers lanes;

    friend STOKER_INLINE Words operator+(Words a, Words b) {
        return {STOKER_MM(add_epi32)(a.lanes, b.lanes)};
    }
    friend STOKER_INLINE Words operator-(Words a, Words b) {
        return {STOKER_MM(sub_epi32)(a.lanes, b.lanes)};
    }
};

struct Pairs {
    Integers lanes;

    friend STOKER_INLINE Pairs operator+(Pairs a, Pairs b) {
        return {STOKER_MM(add_epi16)(a.lanes, b.lanes)};
    }
    friend STOKER_INLINE Pairs operator-(Pairs a, Pairs b) {
        return {STOKER_MM(sub_epi16)(a.lanes, b.lanes)};
    }
};

template <unsigned factor>
constexpr int kShiftFor = 1 + kShiftFor<factor / 2>;
template <>
inline constexpr int kShiftFor<1> = 0;

template <unsigned factor>
STOKER_INLINE Words times(Words x) {
    return factor == 2 ? x + x : Words{STOKER_MM(slli_epi32)(x.lanes, kShiftFor<factor>)};
}

template <unsigned factor>
STOKER_INLINE Pairs times(Pairs x) {
    return factor == 2 ? x + x : Pairs{STOKER_MM(slli_epi16)(x.lanes, kShiftFor<factor>)};
}

STOKER_INLINE Words load_words(const void* source) {
    return {STOKER_MM_WHOLE(loadu)(static_cast<const Integers*>(source))};
}

STOKER_INLINE void store_words(void* target, Words x) {
    STOKER_MM_WHOLE(storeu)(static_cast<Integers*>(target), x.lanes);
}

STOKER_INLINE Pairs load_pairs(const void* source) {
    return {load_words(source).lanes};
}

STOKER_INLINE void store_pairs(void* target, Pairs x) {
    store_words(target, {x.lanes});
}

STOKER_INLINE Words repeat_word(const void* source) {
    int32_t word = 0;
    std::memcpy(&word, source, sizeof word);
    return {STOKER_MM(set1_epi32)(word)};
}

STOKER_INLINE Pairs widen_to_pairs(const uint8_t* source) {
#if STOKER_LANES == 16
    return {_mm512_cvtepu8_epi16(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(source)))};
#elif STOKER_LANES == 8
    return {_mm256_cvtepu8_epi16(_mm_loadu_si128(reinterpret_cast<const __m128i*>(source)))};
#else
    return {
        _mm_unpacklo_epi8(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(source)), _mm_setzero_si128())};
#endif
}

STOKER_INLINE Words widen_to_words(const uint8_t* source) {
#if STOKER_LANES == 16
    return {_mm512_cvtepu8_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(source)))};
#elif STOKER_LANES == 8
    return {_mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(source)))};
#else
    const __m128i zero = _mm_setzero_si128();
    return {_mm_unpacklo_epi16(_mm_unpacklo_epi8(repeat_word(source).lanes, zero), zero)};
#endif
}

STOKER_INLINE Words add_pairs(Words sum, Words a, Words b) {
#if STOKER_VNNI
    return {STOKER_MM_VNNI(dpwssd)(sum.lanes, a.lanes, b.lanes)};
#else
    sum = sum + Words{STOKER_MM(madd_epi16)(a.lanes, b.lanes)};
#if defined(__GNUC__)
    // Integer sums may be reordered, and a compiler that does so runs out of registers.
    __asm__("" : "+x"(sum.lanes));
#endif
    return sum;
#endif
}

STOKER_INLINE Words add_quads(Words sum, Words a, Words b) {
#if STOKER_VNNI
    return {STOKER_MM_VNNI(dpbusd)(sum.lanes, a.lanes, b.lanes)};
#else
    const Words even_a{STOKER_MM(srli_epi16)(STOKER_MM(slli_epi16)(a.lanes, 8), 8)};
    const Words even_b{STOKER_MM(srai_epi16)(STOKER_MM(slli_epi16)(b.lanes, 8), 8)};
    return add_pairs(add_pairs(sum, even_a, even_b), {STOKER_MM(srli_epi16)(a.lanes, 8)},
                     {STOKER_MM(srai_epi16)(b.lanes, 8)});
#endif
}

constexpr bool kNeedsHeadroom = kLanes == 8 && STOKER_VNNI == 0;

STOKER_INLINE Words add_quads(Words sum, Words a, Words b, Words c, Words d) {
#if STOKER_LANES == 8 && !STOKER_VNNI
    const Pairs both =
        Pairs{_mm256_maddubs_epi16(a.lanes, b.lanes)} + Pairs{_mm256_maddubs_epi16(c.lanes, d.lanes)};
    return add_pairs(sum, {both.lanes}, {_mm256_set1_epi16(1)});
#else
    return add_quads(add_quads(sum, a, b), c, d);
#endif
}

STOKER_INLINE Words divide_by_576(Words x) {
#if STOKER_LANES == 4
    // Modulo 2^32, 1 / 9 = (1 - 2^3)(1 + 2^6)(1 + 2^12)(1 + 2^24).
    x = x - times<8>(x);
    x = x + times<64>(x);
    x = x + times<1 << 12>(x);
    x = x + times<1 << 24>(x);
#else
    x = {STOKER_MM(mullo_epi32)(x.lanes, STOKER_MM(set1_epi32)(0x38e38e39))};  // 1 / 9
#endif
    return {STOKER_MM(srai_epi32)(x.lanes, 6)};
}

STOKER_INLINE Vector to_floats(Words x) {
    return STOKER_MM(cvtepi32_ps)(x.lanes);
}

STOKER_INLINE void store_bytes(uint8_t* target, Vector a, Vector b, Vector c, Vector d, int zero_point) {
    // Past 32 bits the conversion gives the lowest integer, which would saturate to 0.
    const auto rounded = [](Vector x) STOKER_INLINE_LAMBDA {
        return Words{STOKER_MM(cvtps_epi32)(STOKER_MM(min_ps)(STOKER_MM(set1_ps)(32767), x.lanes))};
    };
    const auto narrow = [&](Vector low, Vector high) STOKER_INLINE_LAMBDA {
        return Pairs{STOKER_MM(adds_epi16)(STOKER_MM(packs_epi32)(rounded(low).lanes, rounded(high).lanes),
                                           STOKER_MM(set1_epi16)(static_cast<int16_t>(zero_point)))};
    };
    Integers bytes = STOKER_MM(packus_epi16)(narrow(a, b).lanes, narrow(c, d).lanes);
    // Packing works within each 128 bits.
#if STOKER_LANES == 16
    bytes = _mm512_permutexvar_epi32(_mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15),
                                     bytes);
#elif STOKER_LANES == 8
    bytes = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
#endif
    store_words(target, {bytes});
}

#undef STOKER_MM
#undef STOKER_MM_WHOLE
#undef STOKER_MM_VNNI

}  // namespace stoker::STOKER_LEVEL
