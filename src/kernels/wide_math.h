// Functions of float64, within a few units in the last place.
#pragma once

#include "kernels/wide.h"

VEC_BEGIN

#define WIDE_PI 3.14159265358979323846
// The first part has 32 bits, so its product with an exponent is exact.
#define WIDE_LN2_HIGH 0x1.62e42feep-1
#define WIDE_LN2_LOW 0x1.a39ef35793c76p-33

VEC_INLINE double wide_sqrt(double x) {
#if defined(__x86_64__)
    typedef double Two __attribute__((vector_size(16)));
    return __builtin_ia32_sqrtsd((Two){x})[0];
#else
    return __builtin_sqrt(x);
#endif
}

// To the nearest integer, and to the even one of two.
VEC_INLINE double wide_round(double x) {
    double size = __builtin_fabs(x);
    return size < 0x1p52 ? __builtin_copysign(size + 0x1p52 - 0x1p52, x) : x;
}

VEC_INLINE double wide_floor(double x) {
    double near = wide_round(x);
    return near > x ? near - 1 : near;
}

// For exponents of normal numbers.
VEC_INLINE double wide_power_of_two(int exponent) {
    return (Wide){.natural = (uint64_t)(exponent + 1023) << 52}.real;
}

// Splits e^x into 2^exponent (1 + the result), for |x| up to 1,000.
VEC_INLINE double wide_exp_parts(double x, int *exponent) {
    double whole = x * 1.4426950408889634 + 0x1.8p52 - 0x1.8p52;
    double r = x - whole * WIDE_LN2_HIGH - whole * WIDE_LN2_LOW, r2 = r * r, r4 = r2 * r2;
    double low = (1.0 / 2 + r * (1.0 / 6)) + r2 * (1.0 / 24 + r * (1.0 / 120));
    double middle = (1.0 / 720 + r * (1.0 / 5040)) + r2 * (1.0 / 40320 + r * (1.0 / 362880));
    double high =
        (1.0 / 3628800 + r * (1.0 / 39916800)) + r2 * (1.0 / 479001600 + r * (1.0 / 6227020800));
    *exponent = (int)whole;
    return r + r2 * (low + r4 * (middle + r4 * high));
}

static inline double wide_exp(double x) {
    if (!(__builtin_fabs(x) < 1000)) {
        return x < 0 ? 0 : x * 0x1p1023;
    }
    int exponent;
    double fraction = 1 + wide_exp_parts(x, &exponent);
    return fraction * wide_power_of_two(exponent / 2) * wide_power_of_two(exponent - exponent / 2);
}

static inline double wide_expm1(double x) {
    if (!(__builtin_fabs(x) < 40)) {
        return wide_exp(x) - 1;
    }
    int exponent;
    double rest = wide_exp_parts(x, &exponent), scale = wide_power_of_two(exponent);
    return __builtin_copysign(rest * scale + (scale - 1), x);
}

static inline double wide_log(double x) {
    if (!(x > 0 && x < __builtin_inf())) {
        return x == 0 ? -__builtin_inf() : x < 0 ? __builtin_nan("") : x;
    }
    int shift = x < 0x1p-1022 ? 54 : 0;
    Wide part = {.real = x * wide_power_of_two(shift)};
    int64_t exponent = (part.integer - (Wide){.real = 0x1.6a09e667f3bcdp-1}.integer) >> 52;
    part.natural -= (uint64_t)exponent << 52;
    // log(1 + f) is 2 atanh(s).
    double f = part.real - 1, s = f / (2 + f), z = s * s, z2 = z * z, z4 = z2 * z2;
    double low = (2.0 / 3 + z * (2.0 / 5)) + z2 * (2.0 / 7 + z * (2.0 / 9));
    double middle = (2.0 / 11 + z * (2.0 / 13)) + z2 * (2.0 / 15 + z * (2.0 / 17));
    double tail = z * (low + z4 * (middle + z4 * (2.0 / 19 + z * (2.0 / 21))));
    double whole = (int)exponent - shift;
    return whole * WIDE_LN2_HIGH + (f - (s * (f - tail) - whole * WIDE_LN2_LOW));
}

static inline double wide_log1p(double x) {
    double sum = 1 + x;
    if (sum == 1) {
        return x;
    }
    return wide_log(sum) + (sum > 0 && sum < 0x1p53 ? (x - (sum - 1)) / sum : 0);
}

VEC_INLINE double wide_sigmoid(double x) {
    return 1 / (1 + wide_exp(-x));
}

VEC_INLINE double wide_tanh(double x) {
    double fall = wide_expm1(-2 * __builtin_fabs(x));
    return __builtin_copysign(fall / (fall + 2), x);
}

typedef struct WideTurn {
    double cosine, sine;
} WideTurn;

// For angles of up to a million.
static inline WideTurn wide_turn(double angle) {
    double quarters = wide_round(angle * (2 / WIDE_PI));
    double r = angle - quarters * 0x1.921fb544p0 - quarters * 0x1.0b4611a626331p-34;
    static const double steps[][2] = {
        {1.0 / (15 * 16), 1.0 / (16 * 17)}, {1.0 / (13 * 14), 1.0 / (14 * 15)},
        {1.0 / (11 * 12), 1.0 / (12 * 13)}, {1.0 / (9 * 10), 1.0 / (10 * 11)},
        {1.0 / (7 * 8), 1.0 / (8 * 9)},     {1.0 / (5 * 6), 1.0 / (6 * 7)},
        {1.0 / (3 * 4), 1.0 / (4 * 5)},     {1.0 / (1 * 2), 1.0 / (2 * 3)}};
    WideTurn t = {1, 1};
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        t.cosine = 1 - r * r * steps[i][0] * t.cosine;
        t.sine = 1 - r * r * steps[i][1] * t.sine;
    }
    t.sine *= r;
    t = (int)quarters & 1 ? (WideTurn){-t.sine, t.cosine} : t;
    return (int)quarters & 2 ? (WideTurn){-t.cosine, -t.sine} : t;
}

VEC_END
