// ivec.h for AVX2. Its byte multiply-add saturates, so products are of int16 pairs.
#pragma once

#include <immintrin.h>

VEC_BEGIN

VEC_INLINE VecInt ivec_widen(const void *from, IntegerType type) {
    if (type == INTEGER_I16) {
        return (VecInt)_mm256_cvtepi16_epi32(_mm_loadu_si128(from));
    }
    __m128i bytes = _mm_loadu_si64(from);
    return (VecInt)(type == INTEGER_I8 ? _mm256_cvtepi8_epi32(bytes) : _mm256_cvtepu8_epi32(bytes));
}

VEC_INLINE VecInt ivec_pairs_of(__m128i bytes, IntegerType type) {
    return (VecInt)(type == INTEGER_I8 ? _mm256_cvtepi8_epi16(bytes) : _mm256_cvtepu8_epi16(bytes));
}

VEC_INLINE VecInt ivec_widen_pairs(const void *from, IntegerType type) {
    return ivec_pairs_of(_mm_loadu_si128(from), type);
}

VEC_INLINE VecInt ivec_zip(const void *first, const void *second, IntegerType type) {
    if (type == INTEGER_I16) {
        return (ivec_widen(first, type) & 0xFFFF) |
               (VecInt)((VecUint)ivec_widen(second, type) << 16);
    }
    return ivec_pairs_of(_mm_unpacklo_epi8(_mm_loadu_si64(first), _mm_loadu_si64(second)), type);
}

// In assembly: left alone, GCC makes all of a tile's products before any sum, and spills them.
VEC_INLINE VecInt ivec_dot_pairs(VecInt sum, VecInt a, VecInt b) {
    VecInt products;
    __asm__("vpmaddwd %2, %3, %1\n\tvpaddd %1, %0, %0"
            : "+x"(sum), "=x"(products)
            : "xm"(a), "x"(b));
    return sum;
}

VEC_INLINE VecInt ivec_min(VecInt a, VecInt b) {
    return (VecInt)_mm256_min_epi32((__m256i)a, (__m256i)b);
}

VEC_INLINE VecInt ivec_max(VecInt a, VecInt b) {
    return (VecInt)_mm256_max_epi32((__m256i)a, (__m256i)b);
}

VEC_INLINE __m256i ivec_odd_lanes(VecInt x) {
    return _mm256_shuffle_epi32((__m256i)x, 0xF5);
}

VEC_INLINE VecInt ivec_high_product(VecInt x, VecInt multiplier) {
    __m256i half = _mm256_set1_epi64x(1 << 30);
    __m256i even = _mm256_add_epi64(_mm256_mul_epi32((__m256i)x, (__m256i)multiplier), half);
    __m256i odd =
        _mm256_add_epi64(_mm256_mul_epi32(ivec_odd_lanes(x), ivec_odd_lanes(multiplier)), half);
    return (VecInt)_mm256_blend_epi32(_mm256_srli_epi64(even, 31), _mm256_add_epi64(odd, odd),
                                      0xAA);
}

// Both roundings are one 64-bit addend, so the upper half of the sum needs only a shift.
#define IVEC_SCALER
typedef struct IvecScaler {
    __m256i even, odd, even_half, odd_half;
    VecInt right;
} IvecScaler;

VEC_INLINE IvecScaler ivec_scaler(VecInt multiplier, VecInt shift) {
    __m256i half = _mm256_set1_epi64x(1 << 30);
    __m256i even_right = _mm256_blend_epi32((__m256i)-shift, _mm256_setzero_si256(), 0xAA);
    __m256i odd_right = _mm256_srli_epi64((__m256i)-shift, 32);
    return (IvecScaler){(__m256i)multiplier, ivec_odd_lanes(multiplier),
                        _mm256_add_epi64(half, _mm256_sllv_epi64(half, even_right)),
                        _mm256_add_epi64(half, _mm256_sllv_epi64(half, odd_right)), -shift - 1};
}

VEC_INLINE VecInt ivec_scale_positive(const int32_t *sums, const IvecScaler *scaler) {
    __m256i even = _mm256_mul_epi32((__m256i)vec_int_load(sums), scaler->even);
    __m256i odd = _mm256_mul_epi32(
        (__m256i)_mm256_movehdup_ps((__m256)vec_load((const float *)sums)), scaler->odd);
    even = ivec_odd_lanes((VecInt)_mm256_add_epi64(even, scaler->even_half));
    return (VecInt)_mm256_blend_epi32(even, _mm256_add_epi64(odd, scaler->odd_half), 0xAA) >>
           scaler->right;
}

VEC_INLINE VecInt ivec_narrow(const VecInt x[4], VecInt zero) {
    __m256i low =
        _mm256_adds_epi16(_mm256_packs_epi32((__m256i)x[0], (__m256i)x[1]), (__m256i)zero);
    __m256i high =
        _mm256_adds_epi16(_mm256_packs_epi32((__m256i)x[2], (__m256i)x[3]), (__m256i)zero);
    return (VecInt)_mm256_permutevar8x32_epi32(_mm256_packs_epi16(low, high),
                                               _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

VEC_INLINE VecInt ivec_clamp_bytes(VecInt x, VecInt low, VecInt high) {
    return (VecInt)_mm256_min_epi8(_mm256_max_epi8((__m256i)x, (__m256i)low), (__m256i)high);
}

// A shuffle reads the low four bits, and gives zero where the top one is set. Blends decide the
// rest.
VEC_INLINE VecInt ivec_lookup(VecInt x, const uint8_t table[256]) {
    __m256i index = (__m256i)x;
    __m256i flipped = _mm256_xor_si256(index, _mm256_set1_epi8(-128));
    __m256i found[8];
    VEC_UNROLL
    for (int i = 0; i < 8; i++) {
        __m256i low = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)(table + 16 * i)));
        __m256i high =
            _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)(table + 128 + 16 * i)));
        found[i] =
            _mm256_or_si256(_mm256_shuffle_epi8(low, index), _mm256_shuffle_epi8(high, flipped));
    }
    VEC_UNROLL
    for (int count = 4; count > 0; count /= 2) {
        index = _mm256_add_epi8(index, index);
        VEC_UNROLL
        for (int i = 0; i < count; i++) {
            found[i] = _mm256_blendv_epi8(found[i], found[i + count], index);
        }
    }
    return (VecInt)found[0];
}

VEC_END
