// Exponentials, logarithms and activations on vectors. Each is within a few units in the last place
// (GELU: of its argument), gives NaN for NaN, and may flush denormals to zero. The polynomials are
// minimax fits, with the constant term first.
#pragma once

#include "kernels/vec.h"

#define VEC_INFINITY __builtin_inff()
#define VEC_NAN __builtin_nanf("")
#define VEC_LOG2_E 1.44269504f
#define VEC_LN_2 0.693147181f
// Adding this rounds a small float to a whole number, and leaves that, plus 127, in the low bits.
#define VEC_ROUNDER 0x1.8000fep23f

#define VEC_POLYNOMIAL(x, terms) vec_polynomial(x, terms, sizeof(terms) / sizeof(float))

VEC_BEGIN

VEC_INLINE Vec vec_polynomial(Vec x, const float *terms, int count) {
    Vec sum = vec_splat(terms[count - 1]);
    VEC_UNROLL
    for (int i = count - 2; i >= 0; i--) {
        sum = vec_fma(sum, x, vec_splat(terms[i]));
    }
    return sum;
}

// 2^y as scale * (1 + fraction * slope).
typedef struct VecPower {
    Vec scale, fraction, slope;
} VecPower;

// For y = x * factor within [-127, 128]. At those ends the scale is zero and infinity.
VEC_INLINE VecPower vec_power_parts(Vec x, float factor) {
    static const float slope[] = {0.693147144f, 0.240223513f, 0.0555050022f, 0.0096662475f,
                                  0.0013333538f};
    Vec shifted = vec_fma(x, vec_splat(factor), vec_splat(VEC_ROUNDER));
    Vec fraction = vec_fma(x, vec_splat(factor), VEC_ROUNDER - shifted);
    return (VecPower){(Vec)((VecUint)shifted << 23), fraction, VEC_POLYNOMIAL(fraction, slope)};
}

VEC_INLINE Vec vec_power_mantissa(VecPower power) {
    return vec_fma(power.fraction, power.slope, vec_splat(1));
}

// e^x for x <= 0, as softmax needs it.
VEC_INLINE Vec vec_exp_negative(Vec x) {
    VecPower power = vec_power_parts(vec_max_or_second(vec_splat(-88), x), VEC_LOG2_E);
    return power.scale * vec_power_mantissa(power);
}

// e^x as 2^whole * (1 + excess).
VEC_INLINE Vec vec_exp_excess(Vec x, VecInt *whole) {
    static const float terms[] = {0.499999995f, 0.166665769f, 0.0416668543f, 0.0083632151f,
                                  0.0013901315f};
    Vec shifted = vec_fma(x, vec_splat(VEC_LOG2_E), vec_splat(VEC_ROUNDER));
    Vec n = shifted - VEC_ROUNDER;
    Vec rest = vec_fnma(n, vec_splat(1.42860677e-6f), vec_fnma(n, vec_splat(0.693145752f), x));
    *whole = (VecInt)((VecUint)shifted - (VecUint)vec_splat(VEC_ROUNDER));
    return vec_fma(rest * rest, VEC_POLYNOMIAL(rest, terms), rest);
}

VEC_INLINE Vec vec_two_to(VecInt n) {
    return (Vec)(((VecUint)n + 127) << 23);
}

VEC_INLINE Vec vec_exp(Vec x) {
    VecInt n;
    Vec excess = vec_exp_excess(vec_clamp(x, vec_splat(-104), vec_splat(89)), &n);
    return (1 + excess) * vec_two_to(n >> 1) * vec_two_to(n - (n >> 1));
}

VEC_INLINE Vec vec_expm1(Vec x) {
    VecInt n;
    Vec excess = vec_exp_excess(vec_clamp(x, vec_splat(-20), vec_splat(89)), &n);
    Vec half = vec_two_to(n - 1); // of a power that may be too large for a float
    return 2 * vec_fma(excess, half, half - 0.5f);
}

VEC_INLINE Vec vec_log(Vec x) {
    static const float series[] = {2.0f / 3, 2.0f / 5, 2.0f / 7, 2.0f / 9};
    VecInt exponent = (VecInt)((VecUint)x - 0x3f3504f3) >> 23; // leaves 0.707 to 1.414
    Vec excess = (Vec)((VecUint)x - ((VecUint)exponent << 23)) - 1;
    Vec ratio = excess / (2 + excess), square = ratio * ratio;
    Vec part = vec_fnma(ratio, vec_fnma(square, VEC_POLYNOMIAL(square, series), excess), excess);
    Vec result = vec_fma(vec_from_int(exponent), vec_splat(VEC_LN_2), part);
    result = vec_select(vec_less(x, vec_splat(VEC_INFINITY)), result, x);
    result = vec_select(vec_less(x, vec_splat(0x1p-126f)), vec_splat(-VEC_INFINITY), result);
    return vec_select(vec_less(x, vec_zero()), vec_splat(VEC_NAN), result);
}

VEC_INLINE Vec vec_log1p(Vec x) {
    Vec sum = 1 + x, lost = (x - (sum - 1)) / sum;
    return vec_log(sum) + vec_select(vec_is_nan(lost), vec_zero(), lost);
}

VEC_INLINE Vec vec_softplus(Vec x) {
    static const float ratio[] = {0.999999806f, -0.499974051f, 0.332754749f,  -0.244954337f,
                                  0.177451586f, -0.107680502f, 0.0440887537f, -0.00853895827f};
    Vec tail = vec_exp_negative(-vec_abs(x)); // the fit is of log(1 + tail) / tail
    return vec_fma(tail, VEC_POLYNOMIAL(tail, ratio), vec_max_or_second(vec_zero(), x));
}

// With e^-x as scale * rising / falling, a rational fit, one division does for both.
VEC_INLINE Vec vec_sigmoid(Vec x) {
    const float slope = 8.67783889f, constant = 25.0391068f;
    VecPower power = vec_power_parts(vec_clamp(x, vec_splat(-88.7f), vec_splat(80)), -VEC_LOG2_E);
    Vec falling = vec_fma(power.fraction, power.fraction - slope, vec_splat(constant));
    Vec rising = vec_fma(power.fraction, vec_splat(2 * slope), falling);
    return falling / vec_fma(power.scale, rising, falling);
}

VEC_INLINE Vec vec_swish(Vec x) {
    return x * vec_sigmoid(x);
}

// 2^(x * factor) - 1
VEC_INLINE Vec vec_power_minus_one(Vec x, float factor) {
    VecPower power = vec_power_parts(x, factor);
    return vec_fma(power.scale * power.fraction, power.slope, power.scale - 1);
}

VEC_INLINE Vec vec_tanh(Vec x) {
    Vec grown = vec_power_minus_one(vec_clamp(x, vec_splat(-10), vec_splat(10)), 2 * VEC_LOG2_E);
    return grown / (grown + 2);
}

VEC_INLINE Vec vec_hard_swish(Vec x) {
    Vec gate = vec_fma(x, vec_splat(1.0f / 6), vec_splat(0.5f));
    return x * vec_clamp(gate, vec_zero(), vec_splat(1));
}

VEC_INLINE Vec vec_erf(Vec x) {
    static const float exponent[] = {-1.62790709f,    -0.918443459f,    -0.148329874f,
                                     0.0278754577f,   -0.000296970717f, -0.00180573587f,
                                     0.000549606517f, -5.87197134e-05f}; // log2(erfc(a)) / a
    Vec a = vec_min_or_second(vec_splat(4), vec_abs(x));
    return vec_copy_sign(vec_power_minus_one(a * VEC_POLYNOMIAL(a, exponent), 1), x);
}

VEC_INLINE Vec vec_erfc(Vec x) {
    static const float scaled[] = {0.510791358f,  0.687160936f,  0.558942732f,  0.145742749f,
                                   -0.172008857f, -0.102954233f, 0.0971734599f, 0.0465883851f,
                                   -0.066797772f, 0.01081361f}; // erfc(a) * e^(a * a) / t
    Vec a = vec_min_or_second(vec_splat(10.5f), vec_abs(x)), t = 2 / (2 + a);
    Vec high = (Vec)((VecInt)a & ~0xfff); // its square is exact
    Vec tail = t * VEC_POLYNOMIAL(t - 0.5f, scaled) * vec_exp((high - a) * (high + a)) *
               vec_exp(-high * high);
    return vec_select(vec_less(x, vec_zero()), 2 - tail, tail);
}

VEC_INLINE Vec vec_gelu(Vec x) {
    static const float exponent[] = {-0.999999693f,  -1.15112207f,   -0.459060143f,
                                     -0.0529656288f, 0.00775463527f, -0.000658702034f,
                                     1.91898847e-05f}; // log2 of the normal tail
    Vec size = vec_abs(x), a = vec_min_or_second(size, vec_splat(6));
    VecPower tail = vec_power_parts(VEC_POLYNOMIAL(a, exponent), 1);
    return vec_fma(size, vec_fnma(tail.scale, vec_power_mantissa(tail), vec_splat(0.5f)), 0.5f * x);
}

VEC_INLINE Vec vec_gelu_tanh(Vec x) {
    Vec slope = vec_fma(x * x, vec_splat(0.0713548163f), vec_splat(1.59576912f));
    return x * vec_sigmoid(x * slope);
}

VEC_END
