// The AVX-512 back.
#pragma once

VEC_BEGIN

VEC_INLINE Vec vec_load_part(const float *from, int count) {
    return _mm512_maskz_loadu_ps((__mmask16)((1u << count) - 1), from);
}

VEC_INLINE void vec_store_part(float *to, Vec x, int count) {
    _mm512_mask_storeu_ps(to, (__mmask16)((1u << count) - 1), x);
}

VEC_INLINE Vec vec_fma(Vec a, Vec b, Vec c) {
    return _mm512_fmadd_ps(a, b, c);
}

VEC_INLINE Vec vec_fnma(Vec a, Vec b, Vec c) {
    return _mm512_fnmadd_ps(a, b, c);
}

VEC_INLINE Vec vec_max_or_second(Vec a, Vec b) {
    return _mm512_max_ps(a, b);
}

VEC_INLINE Vec vec_min_or_second(Vec a, Vec b) {
    return _mm512_min_ps(a, b);
}

VEC_INLINE Vec vec_sqrt(Vec x) {
    return _mm512_sqrt_ps(x);
}

VEC_INLINE Vec vec_floor(Vec x) {
    return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

VEC_INLINE Vec vec_ceil(Vec x) {
    return _mm512_roundscale_ps(x, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC);
}

VEC_INLINE Vec vec_round(Vec x) {
    return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

VEC_INLINE VecInt vec_round_to_int(Vec x) {
    return (VecInt)_mm512_cvtps_epi32(x);
}

VEC_INLINE VecMask vec_less(Vec a, Vec b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
}

VEC_INLINE VecMask vec_less_equal(Vec a, Vec b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ);
}

VEC_INLINE VecMask vec_equal(Vec a, Vec b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ);
}

VEC_INLINE VecMask vec_is_nan(Vec x) {
    return _mm512_cmp_ps_mask(x, x, _CMP_UNORD_Q);
}

VEC_INLINE VecMask vec_int_less(VecInt a, VecInt b) {
    return _mm512_cmplt_epi32_mask((__m512i)a, (__m512i)b);
}

VEC_INLINE VecMask vec_int_equal(VecInt a, VecInt b) {
    return _mm512_cmpeq_epi32_mask((__m512i)a, (__m512i)b);
}

VEC_INLINE Vec vec_select(VecMask mask, Vec if_true, Vec if_false) {
    return _mm512_mask_blend_ps(mask, if_false, if_true);
}

VEC_INLINE unsigned vec_mask_bits(VecMask mask) {
    return mask;
}

VEC_INLINE Vec vec_permute(Vec x, VecInt index) {
    return _mm512_permutexvar_ps((__m512i)index, x);
}

VEC_END
