// ivec.h for AVX-512. Quads need VNNI.
#pragma once

VEC_BEGIN

VEC_INLINE VecInt ivec_widen(const void *from, IntegerType type) {
    if (type == INTEGER_I16) {
        return (VecInt)_mm512_cvtepi16_epi32(_mm256_loadu_si256(from));
    }
    __m128i bytes = _mm_loadu_si128(from);
    return (VecInt)(type == INTEGER_I8 ? _mm512_cvtepi8_epi32(bytes) : _mm512_cvtepu8_epi32(bytes));
}

VEC_INLINE VecInt ivec_widen_pairs(const void *from, IntegerType type) {
    __m256i bytes = _mm256_loadu_si256(from);
    return (VecInt)(type == INTEGER_I8 ? _mm512_cvtepi8_epi16(bytes) : _mm512_cvtepu8_epi16(bytes));
}

VEC_INLINE VecInt ivec_zip(const void *first, const void *second, IntegerType type) {
    return (ivec_widen(first, type) & 0xFFFF) | (VecInt)((VecUint)ivec_widen(second, type) << 16);
}

// In assembly: left alone, GCC makes all of a tile's products before any sum, and spills them.
VEC_INLINE VecInt ivec_dot_pairs(VecInt sum, VecInt a, VecInt b) {
    VecInt products;
    __asm__("vpmaddwd %2, %3, %1\n\tvpaddd %1, %0, %0"
            : "+v"(sum), "=v"(products)
            : "vm"(a), "v"(b));
    return sum;
}

// In assembly, the instruction needs no other target, and GCC does not copy each sum around it.
#define IVEC_QUADS
VEC_INLINE VecInt ivec_dot_quads(VecInt sum, VecInt x, VecInt weights) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(x), "v"(weights));
    return sum;
}

VEC_INLINE VecInt ivec_min(VecInt a, VecInt b) {
    return (VecInt)_mm512_min_epi32((__m512i)a, (__m512i)b);
}

VEC_INLINE VecInt ivec_max(VecInt a, VecInt b) {
    return (VecInt)_mm512_max_epi32((__m512i)a, (__m512i)b);
}

VEC_INLINE __m512i ivec_odd_lanes(VecInt x) {
    return _mm512_shuffle_epi32((__m512i)x, _MM_PERM_DDBB);
}

// The upper halves of the products of even lanes and of odd lanes.
VEC_INLINE VecInt ivec_upper_halves(__m512i even, __m512i odd) {
    return (VecInt)_mm512_mask_shuffle_epi32(odd, 0x5555, even, _MM_PERM_DDBB);
}

VEC_INLINE VecInt ivec_high_product(VecInt x, VecInt multiplier) {
    __m512i half = _mm512_set1_epi64(1 << 30);
    __m512i even = _mm512_add_epi64(_mm512_mul_epi32((__m512i)x, (__m512i)multiplier), half);
    __m512i odd =
        _mm512_add_epi64(_mm512_mul_epi32(ivec_odd_lanes(x), ivec_odd_lanes(multiplier)), half);
    return ivec_upper_halves(_mm512_add_epi64(even, even), _mm512_add_epi64(odd, odd));
}

// Both roundings are one 64-bit addend, so the upper half of the sum needs only a shift.
#define IVEC_SCALER
typedef struct IvecScaler {
    __m512i even, odd, even_half, odd_half;
    VecInt right;
} IvecScaler;

VEC_INLINE IvecScaler ivec_scaler(VecInt multiplier, VecInt shift) {
    __m512i half = _mm512_set1_epi64(1 << 30);
    __m512i even_right = _mm512_maskz_mov_epi32(0x5555, (__m512i)-shift);
    __m512i odd_right = _mm512_srli_epi64((__m512i)-shift, 32);
    return (IvecScaler){(__m512i)multiplier, ivec_odd_lanes(multiplier),
                        _mm512_add_epi64(half, _mm512_sllv_epi64(half, even_right)),
                        _mm512_add_epi64(half, _mm512_sllv_epi64(half, odd_right)), -shift - 1};
}

VEC_INLINE VecInt ivec_scale_positive(const int32_t *sums, const IvecScaler *scaler) {
    __m512i even = _mm512_mul_epi32((__m512i)vec_int_load(sums), scaler->even);
    __m512i odd = _mm512_mul_epi32(ivec_odd_lanes(vec_int_load(sums)), scaler->odd);
    return ivec_upper_halves(_mm512_add_epi64(even, scaler->even_half),
                             _mm512_add_epi64(odd, scaler->odd_half)) >>
           scaler->right;
}

VEC_INLINE VecInt ivec_narrow(const VecInt x[4], VecInt zero) {
    VecInt order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    __m512i low =
        _mm512_adds_epi16(_mm512_packs_epi32((__m512i)x[0], (__m512i)x[1]), (__m512i)zero);
    __m512i high =
        _mm512_adds_epi16(_mm512_packs_epi32((__m512i)x[2], (__m512i)x[3]), (__m512i)zero);
    return (VecInt)_mm512_permutexvar_epi32((__m512i)order, _mm512_packs_epi16(low, high));
}

VEC_INLINE VecInt ivec_clamp_bytes(VecInt x, VecInt low, VecInt high) {
    return (VecInt)_mm512_min_epi8(_mm512_max_epi8((__m512i)x, (__m512i)low), (__m512i)high);
}

// Looks up the int16 that holds each byte's entry, and takes the right half of it.
VEC_INLINE __m512i ivec_lookup_low_bytes(__m512i x, const uint8_t table[256]) {
    __m512i index = _mm512_srli_epi16(x, 1);
    __m512i low =
        _mm512_permutex2var_epi16(_mm512_loadu_si512(table), index, _mm512_loadu_si512(table + 64));
    __m512i high = _mm512_permutex2var_epi16(_mm512_loadu_si512(table + 128), index,
                                             _mm512_loadu_si512(table + 192));
    __m512i both =
        _mm512_mask_mov_epi16(low, _mm512_test_epi16_mask(x, _mm512_set1_epi16(128)), high);
    return _mm512_mask_srli_epi16(both, _mm512_test_epi16_mask(x, _mm512_set1_epi16(1)), both, 8);
}

VEC_INLINE VecInt ivec_lookup(VecInt x, const uint8_t table[256]) {
    __m512i even = ivec_lookup_low_bytes((__m512i)x, table);
    __m512i odd = ivec_lookup_low_bytes(_mm512_srli_epi16((__m512i)x, 8), table);
    return ((VecInt)even & 0x00FF00FF) | (VecInt)_mm512_slli_epi16(odd, 8);
}

VEC_END
