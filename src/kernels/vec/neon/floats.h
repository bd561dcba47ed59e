// The NEON back, for AArch64.
#pragma once

#include "kernels/vec/compare.h"

VEC_BEGIN

VEC_INLINE Vec vec_load_part(const float *from, int count) {
    if (count == VEC_LANES) {
        return vec_load(from);
    }
    Vec x = vec_zero();
    if (count > 0) {
        x = vld1q_lane_f32(from, x, 0);
    }
    if (count > 1) {
        x = vld1q_lane_f32(from + 1, x, 1);
    }
    if (count > 2) {
        x = vld1q_lane_f32(from + 2, x, 2);
    }
    return x;
}

VEC_INLINE void vec_store_part(float *to, Vec x, int count) {
    if (count == VEC_LANES) {
        vec_store(to, x);
        return;
    }
    float32x2_t rest = vget_low_f32(x);
    if (count & 2) {
        memcpy(to, &rest, 8);
        rest = vget_high_f32(x);
        to += 2;
    }
    if (count & 1) {
        memcpy(to, &rest, 4);
    }
}

VEC_INLINE Vec vec_fma(Vec a, Vec b, Vec c) {
    return vfmaq_f32(c, a, b);
}

VEC_INLINE Vec vec_fnma(Vec a, Vec b, Vec c) {
    return vfmsq_f32(c, a, b);
}

VEC_INLINE Vec vec_max_or_second(Vec a, Vec b) {
    return vec_select(a > b, a, b);
}

VEC_INLINE Vec vec_min_or_second(Vec a, Vec b) {
    return vec_select(a < b, a, b);
}

VEC_INLINE Vec vec_sqrt(Vec x) {
    return vsqrtq_f32(x);
}

VEC_INLINE Vec vec_floor(Vec x) {
    return vrndmq_f32(x);
}

VEC_INLINE Vec vec_ceil(Vec x) {
    return vrndpq_f32(x);
}

VEC_INLINE Vec vec_round(Vec x) {
    return vrndnq_f32(x);
}

VEC_INLINE VecInt vec_round_to_int(Vec x) {
    return vcvtnq_s32_f32(x);
}

VEC_INLINE Vec vec_select(VecMask mask, Vec if_true, Vec if_false) {
    return vbslq_f32((uint32x4_t)mask, if_true, if_false);
}

VEC_INLINE unsigned vec_mask_bits(VecMask mask) {
    return vaddvq_u32((VecUint)mask & (VecUint){1, 2, 4, 8});
}

VEC_INLINE Vec vec_permute(Vec x, VecInt index) {
    return (Vec)vqtbl1q_u8((uint8x16_t)x, (uint8x16_t)(index * 0x04040404 + 0x03020100));
}

VEC_END
