// The three transforms of Winograd's F(4,3) and F(6,3), along one axis.
//
// They interpolate at 0, at pairs of points ±p, and at infinity. F(4,3) takes 1/√2 and √2, which
// with fused multiply-adds cost no more than the usual 1 and 2, and lose fewer digits. The divisors
// of the weights' transform are moved into the outputs', as weights may be transformed on each
// call.
#pragma once

#include "kernels/product/params.h"
#include "kernels/vec.h"

VEC_BEGIN

typedef struct WinogradPoint {
    float p, square;
    float
        others[2]; // the product of (x² - q²) over the other pairs, from x⁰ up, less its leading 1
    float weight; // 1 / (2 p² times that product at p)
} WinogradPoint;

VEC_INLINE WinogradPoint winograd_point(int outputs, int pair) {
    static const WinogradPoint points[] = {
        {0.70710678118654752f, 0.5f, {-2}, -2.0f / 3},
        {1.41421356237309505f, 2, {-0.5f}, 1.0f / 6},
        {1, 1, {1, -4.25f}, -2.0f / 9},
        {2, 4, {0.25f, -1.25f}, 1.0f / 90},
        {0.5f, 0.25f, {4, -5}, 32.0f / 45},
    };
    return points[outputs == 4 ? pair : 2 + pair];
}

// x + factor * y and x - factor * y, for a factor that the compiler knows.
VEC_INLINE Vec winograd_add(Vec x, float factor, Vec y) {
    return factor == 1 ? x + y : vec_fma(vec_splat(factor), y, x);
}

VEC_INLINE Vec winograd_subtract(Vec x, float factor, Vec y) {
    return factor == 1 ? x - y : vec_fnma(vec_splat(factor), y, x);
}

// The next of several addresses `step` apart. Left to itself, a compiler would keep them all, on
// the stack; but those a known step apart cost nothing.
#define WINOGRAD_NEXT(address, step)                                                               \
    do {                                                                                           \
        (address) += (step);                                                                       \
        if (!__builtin_constant_p(step)) {                                                         \
            VEC_KEEP_SCALAR(address);                                                              \
        }                                                                                          \
    } while (0)

// From outputs + 2 inputs to as many positions, `step` apart.
VEC_INLINE void winograd_inputs(int outputs, const Vec *d, float *to, ptrdiff_t step) {
    vec_store(to, outputs == 4 ? winograd_subtract(d[0] + d[4], 2.5f, d[2])
                               : winograd_add(d[0] - d[6], 5.25f, d[4] - d[2]));
    VEC_UNROLL
    for (int pair = 0; pair < outputs / 2; pair++) {
        const WinogradPoint point = winograd_point(outputs, pair);
        Vec even = winograd_add(d[outputs], point.others[0], d[2]);
        Vec odd = winograd_add(d[outputs - 1], point.others[0], d[1]);
        if (outputs == 6) {
            even = winograd_add(even, point.others[1], d[4]);
            odd = winograd_add(odd, point.others[1], d[3]);
        }
        WINOGRAD_NEXT(to, step);
        vec_store(to, winograd_add(even, point.p, odd));
        WINOGRAD_NEXT(to, step);
        vec_store(to, winograd_subtract(even, point.p, odd));
    }
    vec_store(to + step, outputs == 4 ? winograd_subtract(d[1] + d[5], 2.5f, d[3])
                                      : winograd_add(d[7] - d[1], 5.25f, d[3] - d[5]));
}

// From three taps to the positions.
VEC_INLINE void winograd_taps(int outputs, const Vec *g, float *to, ptrdiff_t step) {
    vec_store(to, g[0]);
    VEC_UNROLL
    for (int pair = 0; pair < outputs / 2; pair++) {
        const WinogradPoint point = winograd_point(outputs, pair);
        Vec even = winograd_add(g[0], point.square, g[2]);
        vec_store(to + (2 * pair + 1) * step, winograd_add(even, point.p, g[1]));
        vec_store(to + (2 * pair + 2) * step, winograd_subtract(even, point.p, g[1]));
    }
    vec_store(to + (outputs + 1) * step, g[2]);
}

// From the positions' sums, `step` apart, to the outputs.
VEC_INLINE void winograd_outputs(int outputs, const float *m, ptrdiff_t step, Vec *y) {
    y[0] = vec_load(m);
    VEC_UNROLL
    for (int pair = 0; pair < outputs / 2; pair++) {
        const WinogradPoint point = winograd_point(outputs, pair);
        WINOGRAD_NEXT(m, step);
        Vec plus = vec_load(m);
        WINOGRAD_NEXT(m, step);
        Vec minus = vec_load(m);
        const Vec parts[2] = {plus + minus, plus - minus};
        float factors[2] = {point.weight, point.weight * point.p};
        VEC_UNROLL
        for (int i = 0; i < outputs; i++) {
            y[i] = pair == 0 && i != 0 ? parts[i % 2] * factors[i % 2]
                                       : winograd_add(y[i], factors[i % 2], parts[i % 2]);
            factors[i % 2] *= point.square;
        }
    }
    y[outputs - 1] += vec_load(m + step);
}

VEC_END
