// The AVX2 back. It calls the builtins that GCC and Clang share, because <immintrin.h> takes longer
// to compile than most kernels.
#pragma once

#include "kernels/vec/compare.h"

VEC_BEGIN

VEC_INLINE Vec vec_load_part(const float *from, int count) {
    return __builtin_ia32_maskloadps256((const Vec *)from, vec_first_lanes(count));
}

VEC_INLINE void vec_store_part(float *to, Vec x, int count) {
    // In pieces: a masked store takes some forty operations on AMD's cores.
    typedef float Half __attribute__((vector_size(16)));
    if (count == VEC_LANES) {
        vec_store(to, x);
        return;
    }
    Half rest = {x[0], x[1], x[2], x[3]};
    if (count & 4) {
        memcpy(to, &rest, 16);
        rest = (Half){x[4], x[5], x[6], x[7]};
        to += 4;
    }
    if (count & 2) {
        memcpy(to, &rest, 8);
        rest = (Half){rest[2], rest[3], rest[2], rest[3]};
        to += 2;
    }
    if (count & 1) {
        memcpy(to, &rest, 4);
    }
}

VEC_INLINE Vec vec_fma(Vec a, Vec b, Vec c) {
    return __builtin_ia32_vfmaddps256(a, b, c);
}

VEC_INLINE Vec vec_fnma(Vec a, Vec b, Vec c) {
    return __builtin_ia32_vfmaddps256(-a, b, c);
}

VEC_INLINE Vec vec_max_or_second(Vec a, Vec b) {
    return __builtin_ia32_maxps256(a, b);
}

VEC_INLINE Vec vec_min_or_second(Vec a, Vec b) {
    return __builtin_ia32_minps256(a, b);
}

VEC_INLINE Vec vec_sqrt(Vec x) {
    return __builtin_ia32_sqrtps256(x);
}

VEC_INLINE Vec vec_floor(Vec x) {
    return __builtin_ia32_roundps256(x, 9); // down, quietly
}

VEC_INLINE Vec vec_ceil(Vec x) {
    return __builtin_ia32_roundps256(x, 10); // up, quietly
}

VEC_INLINE Vec vec_round(Vec x) {
    return __builtin_ia32_roundps256(x, 8); // to nearest, quietly
}

VEC_INLINE VecInt vec_round_to_int(Vec x) {
    return __builtin_ia32_cvtps2dq256(x);
}

VEC_INLINE Vec vec_select(VecMask mask, Vec if_true, Vec if_false) {
    return __builtin_ia32_blendvps256(if_false, if_true, (Vec)mask);
}

VEC_INLINE unsigned vec_mask_bits(VecMask mask) {
    return (unsigned)__builtin_ia32_movmskps256((Vec)mask);
}

VEC_INLINE Vec vec_permute(Vec x, VecInt index) {
#if !defined(__clang__)
    return __builtin_shuffle(x, index); // which finds the cheaper forms for constant indices
#else
    return __builtin_ia32_permvarsf256(x, index);
#endif
}

VEC_END
