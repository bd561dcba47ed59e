// The three transforms of Winograd's F(4,3), along one axis.
//
// They interpolate at 0, ±a, ±b and infinity, with a = 1/√2 and b = √2: with fused multiply-adds
// these points cost no more than the usual ±1 and ±2, and lose fewer digits. The divisors of the
// weights' transform are moved into the outputs', because weights may be transformed on each call.
#pragma once

#include "kernels/vec.h"

#define WINOGRAD_A 0.70710678118654752f
#define WINOGRAD_B 1.41421356237309505f

VEC_BEGIN

VEC_INLINE Vec winograd_add(Vec x, float factor, Vec y) {
    return vec_fma(vec_splat(factor), y, x);
}

VEC_INLINE Vec winograd_subtract(Vec x, float factor, Vec y) {
    return vec_fnma(vec_splat(factor), y, x);
}

// Six inputs to six positions, `step` apart.
VEC_INLINE void winograd_inputs(const Vec *d, float *to, ptrdiff_t step) {
    Vec even_a = winograd_subtract(d[4], 2, d[2]);
    Vec odd_a = winograd_subtract(d[3], 2, d[1]);
    Vec even_b = winograd_subtract(d[4], 0.5f, d[2]);
    Vec odd_b = winograd_subtract(d[3], 0.5f, d[1]);
    vec_store(to, winograd_subtract(d[0] + d[4], 2.5f, d[2]));
    vec_store(to + step, winograd_add(even_a, WINOGRAD_A, odd_a));
    vec_store(to + 2 * step, winograd_subtract(even_a, WINOGRAD_A, odd_a));
    vec_store(to + 3 * step, winograd_add(even_b, WINOGRAD_B, odd_b));
    vec_store(to + 4 * step, winograd_subtract(even_b, WINOGRAD_B, odd_b));
    vec_store(to + 5 * step, winograd_subtract(d[1] + d[5], 2.5f, d[3]));
}

// Three taps to six positions.
VEC_INLINE void winograd_taps(const Vec *g, float *to, ptrdiff_t step) {
    Vec even_a = winograd_add(g[0], 0.5f, g[2]);
    Vec even_b = winograd_add(g[0], 2, g[2]);
    vec_store(to, g[0]);
    vec_store(to + step, winograd_add(even_a, WINOGRAD_A, g[1]));
    vec_store(to + 2 * step, winograd_subtract(even_a, WINOGRAD_A, g[1]));
    vec_store(to + 3 * step, winograd_add(even_b, WINOGRAD_B, g[1]));
    vec_store(to + 4 * step, winograd_subtract(even_b, WINOGRAD_B, g[1]));
    vec_store(to + 5 * step, g[2]);
}

// For one position between the first and the last, the factors of the second and third tap.
static const float winograd_tap_factors[4][2] = {
    {WINOGRAD_A, 0.5f}, {-WINOGRAD_A, 0.5f}, {WINOGRAD_B, 2}, {-WINOGRAD_B, 2}};

// Six sums, `step` apart, to four outputs.
VEC_INLINE void winograd_outputs(const float *m, ptrdiff_t step, Vec *y) {
    const float over_a = -2.0f / 3;
    const float over_b = 1.0f / 6;
    Vec m1 = vec_load(m + step);
    Vec m2 = vec_load(m + 2 * step);
    Vec m3 = vec_load(m + 3 * step);
    Vec m4 = vec_load(m + 4 * step);
    Vec even_a = (m1 + m2) * over_a;
    Vec odd_a = (m1 - m2) * (over_a * WINOGRAD_A);
    Vec even_b = (m3 + m4) * over_b;
    Vec odd_b = (m3 - m4) * (over_b * WINOGRAD_B);
    y[0] = vec_load(m) + even_a + even_b;
    y[1] = odd_a + odd_b;
    y[2] = winograd_add(even_b + even_b, 0.5f, even_a);
    y[3] = winograd_add(winograd_add(vec_load(m + 5 * step), 0.5f, odd_a), 2, odd_b);
}

VEC_END
