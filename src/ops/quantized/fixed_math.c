// Fixed-point functions. Each step's rounding is part of the definition.
#include "ops/quantized/fixed_math.h"

#include "base/status.h"

#include <math.h>

Multiplier multiplier_of(double real) {
    if (!(fabs(real) < 0x1p30 - 1)) {
        status_unwind(fail(RN_INVALID_MODEL, "its scales give the impossible multiplier %g", real));
    }
    int shift;
    int64_t value = llround(frexp(real, &shift) * 0x1p31);
    if (value == INT64_C(1) << 31 || value == INT32_MIN) {
        value /= 2;
        shift++;
    }
    return shift < -31 ? (Multiplier){0, 0} : (Multiplier){(int32_t)value, shift};
}

static int32_t largest(int width) {
    return (int32_t)((INT64_C(1) << (width - 1)) - 1);
}

static int32_t saturate(int64_t x, int width) {
    return fixed_clamp(x, -largest(width) - 1, largest(width));
}

static int32_t product(int32_t a, int32_t b, int width) {
    return saturate(((int64_t)a * b + (1 << (width - 2))) >> (width - 1), width);
}

static int32_t constant(int32_t wide, int width) {
    return fixed_rounding_shift(wide, 32 - width);
}

int32_t fixed_exp(int32_t x, int integer_bits, int width) {
    static const int32_t powers[] = FIXED_EXP_POWERS;
    int fraction_bits = width - 1 - integer_bits;
    if (x == 0 || (integer_bits > 5 && x < -(32 << fraction_bits))) {
        return x == 0 ? largest(width) : 0;
    }
    // A Taylor series about -1/8 for the part within a quarter, then a factor for each other bit.
    int32_t quarter = 1 << (fraction_bits - 2);
    int32_t part = (x & (quarter - 1)) - quarter;
    int32_t t = part * (1 << integer_bits) + (1 << (width - 4));
    int32_t square = product(t, t, width);
    int32_t higher =
        fixed_rounding_shift(product(square, square, width), 2) + product(square, t, width);
    int32_t series =
        t + fixed_rounding_shift(product(higher, constant(FIXED_THIRD, width), width) + square, 1);
    int32_t centre = constant(FIXED_EXP_OF_MINUS_EIGHTH, width);
    int32_t result = saturate((int64_t)centre + product(centre, series, width), width);
    int64_t rest = (int64_t)part - x;
    for (int k = 0; k < 7 && k - 2 < integer_bits; k++) {
        if (rest & (int64_t)quarter << k) {
            result = product(result, constant(powers[k], width), width);
        }
    }
    return result;
}

static int32_t two_over_one_plus_short(int32_t x) {
    int32_t half = (x + INT16_MAX + 1) / 2;
    int32_t y = constant(1515870810, 16) + product(half, constant(-1010580540, 16), 16);
    for (int step = 0; step < 3; step++) {
        y += saturate(4 * product(y, (1 << 13) - product(half, y, 16), 16), 16);
    }
    return y;
}

int32_t fixed_logistic_short(int32_t x) {
    int32_t y = saturate(2 * two_over_one_plus_short(fixed_exp(x < 0 ? x : -x, 3, 16)), 16);
    return x > 0 ? y : x < 0 ? INT16_MAX - y : 1 << 14;
}

int32_t fixed_tanh_short(int32_t x, int integer_bits) {
    int32_t decay = fixed_exp(x < 0 ? x : -x, integer_bits + 1, 16);
    int32_t y = saturate(4 * (two_over_one_plus_short(decay) - (1 << 13)), 16);
    return x > 0 ? y : x < 0 ? -y : 0;
}

enum { ROOT_HALF = 1518500250 };

int32_t fixed_log(int32_t x) {
    enum { FOURTH_ROOT_HALF = 1805811301, LOG_TWO = 1488522236, ONE = 1 << 25 };
    // x = r * 2^power, with r near the fourth root of a half: the better of two ways.
    int zeros = __builtin_clz((uint32_t)x);
    int lower_zeros = __builtin_clz((uint32_t)fixed_high_product(x, ROOT_HALF));
    int32_t first = fixed_saturating_shift(
        fixed_high_product(fixed_saturating_shift(x, zeros - 1), ROOT_HALF), 1);
    int32_t second = fixed_saturating_shift(x, lower_zeros - 1);
    int32_t r = first < second ? first : second;
    int32_t power = (12 - zeros) * ONE + ONE / 4;
    int32_t other_power = (13 - lower_zeros) * ONE - ONE / 4;
    power = power > other_power ? power : other_power;

    // A rational function of r.
    int32_t mean = (int32_t)(((int64_t)r + FOURTH_ROOT_HALF + 1) / 2);
    int32_t q = 2 * (r - FOURTH_ROOT_HALF);
    int32_t square = fixed_high_product(q, q);
    int32_t above =
        fixed_high_product(q, r) + fixed_high_product(fixed_high_product(q, square), 117049297);
    int32_t below =
        fixed_high_product(mean, 1057819769 + q + fixed_high_product(127690142, square)) +
        fixed_high_product(638450708, q);
    int32_t inverse = fixed_saturating_shift(fixed_two_over_one_plus(below), 1);
    return fixed_saturating_shift(fixed_high_product(power, LOG_TWO) +
                                      fixed_high_product(fixed_rounding_shift(above, 6), inverse),
                                  1);
}

Multiplier fixed_inverse_root(int32_t x) {
    if (x <= 1) {
        return (Multiplier){INT32_MAX, 0};
    }
    int shift = 11;
    for (; x >= 1 << 29; x /= 4) {
        shift++;
    }
    int pairs = (__builtin_clz((uint32_t)x) - 1) / 2 - 1;
    shift -= pairs;
    // Newton's method, with three integer bits.
    int32_t half = fixed_rounding_shift(x << 2 * pairs >> 1, 1);
    int32_t y = 1 << 28;
    for (int step = 0; step < 5; step++) {
        int32_t cube = fixed_saturating_shift(fixed_high_product(fixed_high_product(y, y), y), 6);
        y = fixed_saturating_shift(fixed_high_product(3 << 27, y) - fixed_high_product(half, cube),
                                   3);
    }
    y = fixed_high_product(y, ROOT_HALF);
    return shift < 0 ? (Multiplier){fixed_shift_left(y, -shift), 0} : (Multiplier){y, -shift};
}

// LiteRT samples some functions in floats and others in doubles, which round a few samples apart.
typedef struct Sampled {
    float (*in_floats)(float);
    double (*in_doubles)(double); // where that is NULL
    double first, last;
    double factor;    // from the function's values to the table's
    double low, high; // what its infinities stand for
} Sampled;

static double rounded(const Sampled *f, double x) {
    return f->in_floats ? (float)x : x;
}

static double scaled_value(const Sampled *f, double x) {
    double y = f->in_floats ? f->in_floats((float)x) : f->in_doubles(x);
    return rounded(f, (!isinf(y) ? y : y < 0 ? f->low : f->high) * f->factor);
}

static int16_t saturate_sample(double value) {
    return (int16_t)fmin(fmax(value, INT16_MIN), INT16_MAX);
}

// Each sample is moved by half of the error that interpolation makes in the middle of its step.
static void sample_steps(const Sampled *f, int16_t table[FIXED_SAMPLES]) {
    enum { STEPS = FIXED_SAMPLES - 1 };
    double step = rounded(f, rounded(f, f->last - f->first) / STEPS);
    for (int i = 0; i < STEPS; i++) {
        double start = rounded(f, f->first + rounded(f, i * step));
        double end = f->first + rounded(f, (i + 1) * step);
        double sample = round(scaled_value(f, start));
        double middle = round(scaled_value(f, start + step / 2));
        double interpolated = round(rounded(f, scaled_value(f, end) + sample) / 2);
        table[i] = saturate_sample(sample - round(rounded(f, interpolated - middle) / 2));
    }
    table[STEPS] = saturate_sample(round(scaled_value(f, f->last)));
}

static float real_of(ShortScale scale, int32_t stored) {
    return scale.scale * (float)(stored - scale.zero);
}

void fixed_sample(float (*function)(float), ShortScale input, ShortScale output,
                  int16_t table[FIXED_SAMPLES]) {
    float low = real_of(output, INT16_MIN);
    float high = real_of(output, INT16_MAX);
    sample_steps(&(Sampled){function, NULL, real_of(input, INT16_MIN), real_of(input, INT16_MAX),
                            65536 / (high - low), low, high},
                 table);
}

void fixed_sample_fractions(double (*function)(double), double first, double last,
                            int16_t table[FIXED_SAMPLES]) {
    sample_steps(&(Sampled){NULL, function, first, last, 32768, -1, 1}, table);
}
