// The portable back: whatever the compiler makes of its own vectors on the target's baseline.
#pragma once

#include "kernels/vec/compare.h"

VEC_BEGIN

// Out of line, since a copy of unknown length takes much code, and kernels have hundreds.
static __attribute__((noinline, unused)) Vec vec_load_lanes(const float *from, int count) {
    Vec x = vec_zero();
    for (int lane = 0; lane < VEC_LANES; lane++) {
        if (lane < count) {
            float element;
            memcpy(&element, from + lane, sizeof element);
            x[lane] = element;
        }
    }
    return x;
}

static __attribute__((noinline, unused)) void vec_store_lanes(float *to, Vec x, int count) {
    memcpy(to, &x, (size_t)count * sizeof(float));
}

VEC_INLINE Vec vec_load_part(const float *from, int count) {
    return count == VEC_LANES ? vec_load(from) : vec_load_lanes(from, count);
}

VEC_INLINE void vec_store_part(float *to, Vec x, int count) {
    if (count == VEC_LANES) {
        vec_store(to, x);
    } else {
        vec_store_lanes(to, x, count);
    }
}

VEC_INLINE Vec vec_fma(Vec a, Vec b, Vec c) {
#if defined(VEC_STAND_IN)
    for (int lane = 0; lane < VEC_LANES; lane++) {
        c[lane] = __builtin_fmaf(a[lane], b[lane], c[lane]);
    }
    return c;
#else
    return a * b + c;
#endif
}

VEC_INLINE Vec vec_fnma(Vec a, Vec b, Vec c) {
#if defined(VEC_STAND_IN)
    return vec_fma(-a, b, c);
#else
    return c - a * b;
#endif
}

VEC_INLINE Vec vec_max_or_second(Vec a, Vec b) {
    return vec_select(a > b, a, b);
}

VEC_INLINE Vec vec_min_or_second(Vec a, Vec b) {
    return vec_select(a < b, a, b);
}

VEC_INLINE Vec vec_sqrt(Vec x) {
    for (int lane = 0; lane < VEC_LANES; lane++) {
        x[lane] = __builtin_sqrtf(x[lane]);
    }
    return x;
}

VEC_INLINE Vec vec_floor(Vec x) {
    Vec nearest = vec_round(x);
    return vec_select(nearest > x, nearest - 1.0f, nearest);
}

VEC_INLINE Vec vec_ceil(Vec x) {
    return -vec_floor(-x);
}

VEC_INLINE Vec vec_round(Vec x) {
    // From 2^23 on floats are whole, so adding that much rounds.
    const Vec whole = vec_splat(0x1p23f);
    Vec size = vec_abs(x);
    return vec_select(size < whole, vec_copy_sign((size + whole) - whole, x), x);
}

VEC_INLINE VecInt vec_round_to_int(Vec x) {
    return vec_truncate_to_int(vec_round(x));
}

VEC_INLINE Vec vec_select(VecMask mask, Vec if_true, Vec if_false) {
    return (Vec)((mask & (VecInt)if_true) | (~mask & (VecInt)if_false));
}

VEC_INLINE unsigned vec_mask_bits(VecMask mask) {
    unsigned bits = 0;
    for (int lane = 0; lane < VEC_LANES; lane++) {
        bits |= (unsigned)(mask[lane] & 1) << lane;
    }
    return bits;
}

VEC_INLINE Vec vec_permute(Vec x, VecInt index) {
    Vec result = x;
    for (int lane = 0; lane < VEC_LANES; lane++) {
        result[lane] = x[index[lane]];
    }
    return result;
}

VEC_END
