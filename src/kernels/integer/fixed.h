// Fixed-point arithmetic on scalars, rounding as LiteRT's reference kernels do.
#pragma once

#include <stdint.h>

// value * 2^(shift - 31), where the shift is from -31 to 30.
typedef struct Multiplier {
    int32_t value, shift;
} Multiplier;

static inline int32_t fixed_clamp(int64_t x, int32_t low, int32_t high) {
    return (int32_t)(x < low ? low : x > high ? high : x);
}

// Wraps.
static inline int32_t fixed_shift_left(int32_t x, int shift) {
    return (int32_t)((uint32_t)x << shift);
}

static inline int32_t fixed_saturating_shift(int32_t x, int shift) {
    return fixed_clamp(x * (INT64_C(1) << shift), INT32_MIN, INT32_MAX);
}

// The product of two fractions of 31 bits; ties go up.
static inline int32_t fixed_high_product(int32_t a, int32_t b) {
    return fixed_clamp(((int64_t)a * b + (1 << 30)) >> 31, INT32_MIN, INT32_MAX);
}

// x / 2^shift, for a shift up to 62; ties go away from zero.
static inline int32_t fixed_rounding_shift(int32_t x, int shift) {
    return shift == 0 ? x : (int32_t)((x + (INT64_C(1) << (shift - 1)) - (x < 0)) >> shift);
}

// x times the multiplier, rounded twice.
static inline int32_t fixed_rescale(int32_t x, Multiplier by) {
    int left = by.shift > 0 ? by.shift : 0;
    return fixed_rounding_shift(fixed_high_product(fixed_shift_left(x, left), by.value),
                                left - by.shift);
}

// For sums of 48 bits: the multiplier keeps 15, and there is one rounding. The shift is below 15.
static inline int32_t fixed_rescale_long(int64_t x, Multiplier by) {
    uint64_t reduced = by.value < 0x7FFF0000 ? (uint64_t)(by.value + (1 << 15)) >> 16 : 0x7FFF;
    int shift = 15 - by.shift;
    return (int32_t)((int64_t)((uint64_t)x * reduced + (UINT64_C(1) << (shift - 1))) >> shift);
}

// 2 / (1 + x) with two integer bits, for a fraction x from 0 to 1: three steps of Newton's method.
static inline int32_t fixed_two_over_one_plus(int32_t x) {
    int32_t half = (int32_t)(((int64_t)x + INT32_MAX + 1) / 2);
    int32_t y = 1515870810 + fixed_high_product(half, -1010580540); // 48 / 17 - 32 / 17 * half
    for (int step = 0; step < 3; step++) {
        y += fixed_saturating_shift(fixed_high_product(y, (1 << 29) - fixed_high_product(half, y)),
                                    2);
    }
    return y;
}

// 1 / x for a positive x with so many integer bits.
static inline Multiplier fixed_reciprocal(int32_t x, int integer_bits) {
    int zeros = __builtin_clz((uint32_t)x);
    int32_t fraction = fixed_shift_left(x, zeros) & INT32_MAX;
    return (Multiplier){fixed_saturating_shift(fixed_two_over_one_plus(fraction), 1),
                        zeros - integer_bits};
}

// Interpolates in a table of 513 values that spans int16.
static inline int16_t fixed_interpolate(const int16_t *table, int32_t x) {
    const int16_t *at = table + 256 + (x >> 7);
    return (int16_t)(at[0] + (((int16_t)(at[1] - at[0]) * (x & 127) + 64) >> 7));
}

// exp(-2^k) as fractions of 31 bits, for k from -2 to 4.
#define FIXED_EXP_POWERS                                                                           \
    { 1672461947, 1302514674, 790015084, 290630308, 39332535, 720401, 242 }
enum { FIXED_EXP_OF_MINUS_EIGHTH = 1895147668, FIXED_THIRD = 715827883 };
