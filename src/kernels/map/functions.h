// The elementary functions that only `map` needs: circular, hyperbolic, powers and remainders.
#pragma once

#include "kernels/vec_math.h"

#define VEC_PI 3.14159265f

VEC_BEGIN

typedef double VecDouble __attribute__((vector_size(8 * VEC_LANES)));
#define VEC_WIDEN(x) __builtin_convertvector(x, VecDouble)

// x / (pi / 2) modulo 4, in units of 2^-62, for a finite x of at least 2^13.
static inline uint64_t vec_quarter_turns(uint32_t bits) {
    static const uint64_t two_over_pi[] = {0, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0,
                                           0xdb6295993c439041, 0xfe5163abdebbc561};
    int first = (int)(bits >> 23) - 150 + 62, shift = first % 64;
    const uint64_t *words = two_over_pi + first / 64;
    uint64_t window = words[0] << shift | words[1] >> 1 >> (63 - shift);
    uint64_t finer = (words[1] << shift | words[2] >> 1 >> (63 - shift)) >> 32;
    uint64_t mantissa = (bits & 0x7fffff) | 0x800000;
    return mantissa * window + (mantissa * finer >> 32);
}

// |x| as a whole number of quarter turns and the rest.
VEC_INLINE Vec vec_reduce_angle(Vec x, VecUint *quarters) {
    Vec size = vec_abs(x), shifted = vec_fma(size, vec_splat(2 / VEC_PI), vec_splat(0x1.8p23f));
    Vec n = shifted - 0x1.8p23f, rest = size;
    static const float quarter[] = {0x1.92p+0f, 0x1.fb4p-12f, 0x1.444p-24f,
                                    0x1.68c234p-39f}; // pi / 2 in parts whose products are exact
    VEC_UNROLL
    for (int i = 0; i < 4; i++) {
        rest = vec_fnma(n, vec_splat(quarter[i]), rest);
    }
    *quarters = (VecUint)shifted;
    unsigned large = vec_mask_bits(vec_less_equal(vec_splat(0x1p13f), size));
    for (int lane = 0; large; lane++, large >>= 1) {
        if (large & 1) {
            uint64_t turns = vec_quarter_turns(((VecUint)size)[lane]);
            (*quarters)[lane] = (uint32_t)((turns + (1ull << 61)) >> 62);
            rest[lane] = (float)((double)(int64_t)(turns << 2) * (1.5707963267948966 * 0x1p-64)) +
                         (size[lane] - x[lane] * (x[lane] < 0 ? -1.0f : 1.0f)); // NaN for infinity
        }
    }
    return rest;
}

// The sine of `rest` plus some quarter turns.
VEC_INLINE Vec vec_sine_after(Vec rest, VecUint quarters) {
    static const float sine[] = {-1.0f / 6, 1.0f / 120, -1.0f / 5040, 1.0f / 362880};
    static const float cosine[] = {1, -0.5f, 1.0f / 24, -1.0f / 720, 1.0f / 40320};
    Vec square = rest * rest;
    Vec value = vec_select(vec_int_less((VecInt)(quarters << 31), vec_int_splat(0)),
                           VEC_POLYNOMIAL(square, cosine),
                           vec_fma(rest * square, VEC_POLYNOMIAL(square, sine), rest));
    return (Vec)((VecUint)value ^ (quarters >> 1 << 31));
}

VEC_INLINE Vec vec_times_sign(Vec x, Vec sign) {
    return (Vec)((VecInt)x ^ ((VecInt)sign & INT32_MIN));
}

VEC_INLINE Vec vec_sin(Vec x) {
    VecUint quarters;
    Vec rest = vec_reduce_angle(x, &quarters);
    return vec_times_sign(vec_sine_after(rest, quarters), x);
}

VEC_INLINE Vec vec_cos(Vec x) {
    VecUint quarters;
    Vec rest = vec_reduce_angle(x, &quarters);
    return vec_sine_after(rest, quarters + 1);
}

VEC_INLINE Vec vec_tan(Vec x) {
    VecUint quarters;
    Vec rest = vec_reduce_angle(x, &quarters);
    return vec_times_sign(vec_sine_after(rest, quarters) / vec_sine_after(rest, quarters + 1), x);
}

VEC_INLINE Vec vec_atan2(Vec y, Vec x) {
    static const float terms[] = {-0.33333205f,   0.199949413f,  -0.142203428f,  0.107019191f,
                                  -0.0762762697f, 0.0440906191f, -0.0169021484f, 0.00305285357f};
    Vec rise = vec_abs(y), run = vec_abs(x);
    VecMask steep = vec_less(run, rise);
    Vec ratio = vec_select(steep, run, rise) / vec_select(steep, rise, run);
    ratio = vec_select(vec_equal(rise, run), vec_splat(1), ratio);
    ratio = vec_select(vec_equal(rise + run, vec_zero()), vec_zero(), ratio);
    Vec square = ratio * ratio;
    Vec angle = vec_fma(ratio * square, VEC_POLYNOMIAL(square, terms), ratio);
    angle = vec_select(steep, VEC_PI / 2 - angle, angle);
    angle = vec_select(vec_int_less((VecInt)x, vec_int_splat(0)), VEC_PI - angle, angle);
    return vec_copy_sign(angle, y);
}

// asin |x| up to a half, and beyond that half of acos |x|.
VEC_INLINE Vec vec_small_arc(Vec x, VecMask is_far) {
    static const float terms[] = {0.166667539f, 0.0749524179f, 0.0454770947f, 0.0241476266f,
                                  0.0422185182f};
    Vec square = vec_select(is_far, 0.5f - 0.5f * vec_abs(x), x * x);
    Vec sine = vec_select(is_far, vec_sqrt(square), vec_abs(x));
    return vec_fma(sine * square, VEC_POLYNOMIAL(square, terms), sine);
}

VEC_INLINE Vec vec_asin(Vec x) {
    VecMask is_far = vec_less(vec_splat(0.5f), vec_abs(x));
    Vec arc = vec_small_arc(x, is_far);
    return vec_copy_sign(vec_select(is_far, VEC_PI / 2 - 2 * arc, arc), x);
}

VEC_INLINE Vec vec_acos(Vec x) {
    VecMask is_far = vec_less(vec_splat(0.5f), vec_abs(x));
    Vec arc = vec_copy_sign(vec_small_arc(x, is_far), x);
    Vec end = vec_select(vec_less(x, vec_zero()), vec_splat(VEC_PI), vec_zero());
    return vec_select(is_far, end + 2 * arc, VEC_PI / 2 - arc);
}

// (e^|x| + sign * e^-|x|) / 2, by way of e^(|x| / 2), which cannot overflow early.
VEC_INLINE Vec vec_hyperbolic(Vec x, bool is_sine) {
    Vec grown = vec_expm1(vec_min_or_second(vec_splat(50), 0.5f * vec_abs(x)));
    Vec half_sine = 0.5f * (grown + grown / (grown + 1));
    return is_sine ? vec_copy_sign(half_sine * (grown + 1 + 1 / (grown + 1)), x)
                   : 1 + 2 * half_sine * half_sine;
}

// log(1 + excess), or log(2 * size) where the excess would overflow.
VEC_INLINE Vec vec_area(Vec size, Vec excess) {
    VecMask huge = vec_less(vec_splat(0x1p30f), size);
    return vec_log1p(vec_select(huge, size, excess)) +
           vec_select(huge, vec_splat(VEC_LN_2), vec_zero());
}

VEC_INLINE Vec vec_asinh(Vec x) {
    return vec_copy_sign(vec_area(vec_abs(x), vec_abs(x) + x * x / (1 + vec_sqrt(1 + x * x))), x);
}

VEC_INLINE Vec vec_acosh(Vec x) {
    return vec_area(x, (x - 1) + vec_sqrt(x - 1) * vec_sqrt(x + 1));
}

VEC_INLINE Vec vec_atanh(Vec x) {
    return vec_copy_sign(0.5f * vec_log1p(2 * vec_abs(x) / (1 - vec_abs(x))), x);
}

// size^y for size >= 0. In double precision, so that exact powers come out exact.
VEC_INLINE Vec vec_pow_of_size(Vec size, Vec y) {
    VecInt exponent = (VecInt)((VecUint)size - 0x3f3504f3) >> 23;
    VecDouble mantissa = VEC_WIDEN((Vec)((VecUint)size - ((VecUint)exponent << 23)));
    VecDouble ratio = (mantissa - 1) / (mantissa + 1), square = ratio * ratio, series = square / 13;
    VEC_UNROLL
    for (int k = 11; k > 1; k -= 2) {
        series = (series + 1.0 / k) * square;
    }
    VecDouble power =
        (VEC_WIDEN(exponent) + (series + 1) * ratio * 2.8853900817779268) * VEC_WIDEN(y);
    Vec rough = __builtin_convertvector(power, Vec);
    rough = vec_select(vec_less(size, vec_splat(VEC_INFINITY)), rough, y * size);
    rough = vec_select(vec_less(size, vec_splat(0x1p-126f)), y * -VEC_INFINITY, rough);
    VecMask ordinary = vec_less(vec_abs(rough), vec_splat(160));
    VecInt n = vec_round_to_int(vec_select(ordinary, rough, vec_zero()));
    VecDouble rest = (power - VEC_WIDEN(n)) * 0.6931471805599453, sum = rest * (1.0 / 40320);
    static const double terms[] = {1, 0.5, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040};
    VEC_UNROLL
    for (int k = 6; k >= 0; k--) {
        sum = (sum + terms[k]) * rest;
    }
    Vec result =
        __builtin_convertvector(sum + 1, Vec) * vec_two_to(n >> 1) * vec_two_to(n - (n >> 1));
    return vec_select(ordinary, result, vec_max_or_second(vec_zero(), rough * VEC_INFINITY));
}

VEC_INLINE Vec vec_pow(Vec x, Vec y) {
    Vec one = vec_splat(1), size = vec_abs(x);
    Vec result = vec_select(vec_equal(size, one), vec_select(vec_is_nan(y), y, one),
                            vec_pow_of_size(size, y));
    VecMask whole = vec_equal(vec_floor(y), y);
    VecMask odd = whole & vec_less(vec_floor(0.5f * y), 0.5f * y);
    VecMask rootless = ~whole & vec_less(x, vec_zero()) & vec_less(size, vec_splat(VEC_INFINITY));
    result =
        vec_select(rootless, vec_splat(VEC_NAN), vec_select(odd, vec_copy_sign(result, x), result));
    return vec_select(vec_equal(y, vec_zero()) | vec_equal(x, one), one, result);
}

VEC_INLINE Vec vec_ndtri(Vec p) {
    // Two fits of the result over 2p - 1, in terms of w.
    static const float centre[] = {2.12331357f,      0.34880266f,     -0.00590817072f,
                                   -0.00177301016f,  0.00030914997f,  -6.2179928e-06f,
                                   -4.99049743e-06f, 4.86104014e-07f, 4.03485655e-08f};
    static const float tail[] = {1.35201498f,  -0.27477542f, 0.16068858f, 0.776231347f,
                                 0.425138507f, 15.0774837f,  39.7414493f, -178.612195f,
                                 -1113.80166f, 1121.29125f,  9391.01067f};
    Vec spread = 4 * p * (1 - p), w = -vec_log(spread), root = vec_sqrt(w);
    Vec ratio = vec_select(vec_less(w, vec_splat(5)), VEC_POLYNOMIAL(w - 2.5f, centre),
                           root * VEC_POLYNOMIAL(1 / root - 0.27f, tail));
    return (2 * p - 1) * vec_select(vec_equal(spread, vec_zero()), vec_splat(VEC_INFINITY), ratio);
}

// Reflects what is negative, moves six to the right, and there sums the asymptotic series.
VEC_INLINE Vec vec_digamma(Vec x) {
    static const float series[] = {0, 1.0f / 12, -1.0f / 120, 1.0f / 252};
    VecMask reflects = vec_less_equal(x, vec_zero());
    Vec z = vec_select(reflects, 1 - x, x), sum = vec_zero();
    VEC_UNROLL
    for (int i = 0; i < 6; i++, z += 1) {
        sum += 1 / z;
    }
    Vec inverse = 1 / z;
    Vec result = vec_log(z) - 0.5f * inverse - VEC_POLYNOMIAL(inverse * inverse, series) - sum;
    if (!vec_any(reflects)) {
        return result;
    }
    Vec fraction = x - vec_round(x);
    Vec mirrored = vec_select(vec_equal(fraction, vec_zero()), vec_splat(VEC_NAN),
                              result - VEC_PI / vec_tan(VEC_PI * fraction));
    return vec_select(reflects, mirrored, result);
}

// Steps to within a half of 2, where the function is a multiple of the distance, or else sums
// Stirling's series. Reflects what is negative.
VEC_INLINE Vec vec_lgamma(Vec x) {
    static const float near_two[] = {0.422784335f,    0.322467018f,    -0.0673522682f,
                                     0.0205816307f,   -0.00738643862f, 0.00287882642f,
                                     -0.00118416736f, 0.00057034805f,  -0.000257202564f};
    Vec size = vec_abs(x), whole = vec_round(size), rest = size - whole, one = vec_splat(1);
    Vec product = vec_select(vec_less(whole, one), size * (size + 1), size);
    VecMask rises = vec_less(whole, vec_splat(2)), is_far = vec_less(vec_splat(7), whole);
    product = vec_select(rises | is_far, product, one);
    VEC_UNROLL
    for (int k = 2; k < 7; k++) {
        product *= vec_select(vec_less(vec_splat((float)k), whole) & ~is_far, rest + (float)k, one);
    }
    Vec log = vec_log(product), inverse = 1 / size;
    Vec stirling = vec_fma(size - 0.5f, log - 1,
                           0.418938533f + inverse * (1.0f / 12 - inverse * inverse * (1.0f / 360)));
    Vec result = vec_select(is_far, stirling,
                            rest * VEC_POLYNOMIAL(rest, near_two) + vec_select(rises, -log, log));
    VecMask reflects = vec_less(x, vec_splat(-0x1p-30f));
    if (!vec_any(reflects)) {
        return result;
    }
    Vec mirrored = -vec_log(size * vec_abs(vec_sin(VEC_PI * rest)) * (1 / VEC_PI)) - result;
    return vec_select(
        reflects, vec_select(vec_equal(size, whole), vec_splat(VEC_INFINITY), mirrored), result);
}

// Exact, as fmodf is: long division, in steps whose products a double holds.
static inline float vec_lane_remainder(float x, float y) {
    double rest = x < 0 ? -x : x, size = y < 0 ? -y : y;
    if (!(rest < (double)VEC_INFINITY && size > 0)) {
        return VEC_NAN;
    }
    while (rest >= size) {
        double divisor = size;
        while (rest >= divisor * 0x1p24) {
            divisor *= 0x1p24;
        }
        rest -= (int32_t)(rest / divisor) * divisor;
    }
    return (float)rest;
}

VEC_INLINE Vec vec_remainder(Vec x, Vec y) {
    for (int lane = 0; lane < VEC_LANES; lane++) {
        y[lane] = vec_lane_remainder(x[lane], y[lane]);
    }
    return vec_copy_sign(y, x);
}

VEC_INLINE Vec vec_floor_mod(Vec x, Vec y) {
    Vec rest = vec_remainder(x, y);
    return vec_select(vec_less(vec_times_sign(rest, y), vec_zero()), rest + y, rest);
}

VEC_INLINE Vec vec_sign(Vec x) {
    return vec_select(vec_less(vec_zero(), vec_abs(x)), vec_copy_sign(vec_splat(1), x), vec_abs(x));
}

VEC_END
