// Multipliers, and the fixed-point functions that LiteRT's reference kernels are defined by.
#pragma once

#include "kernels/integer/fixed.h"

// Unwinds where the number is not finite, or is 2^30 or more. Tiny ones become zero.
Multiplier multiplier_of(double real);

// Numbers of `width` bits, 16 or 32, of which `integer_bits` come before the point.
// exp(x) for x <= 0, as a fraction.
int32_t fixed_exp(int32_t x, int integer_bits, int width);
// On 16 bits, giving fractions. The logistic function takes 3 integer bits.
int32_t fixed_logistic_short(int32_t x);
int32_t fixed_tanh_short(int32_t x, int integer_bits);
// log(x) with 5 integer bits, for x >= 1 with 12.
int32_t fixed_log(int32_t x);
// 1 / sqrt(x) for a whole number.
Multiplier fixed_inverse_root(int32_t x);

// Tables for fixed_interpolate(): of a function from int16 to int16, and of one from a range of
// real numbers to fractions.
enum { FIXED_SAMPLES = 513 };
typedef struct ShortScale {
    float scale;
    int32_t zero;
} ShortScale;
void fixed_sample(float (*function)(float), ShortScale input, ShortScale output,
                  int16_t table[FIXED_SAMPLES]);
void fixed_sample_fractions(double (*function)(double), double first, double last,
                            int16_t table[FIXED_SAMPLES]);
