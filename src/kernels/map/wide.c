// Scalar ops on 64-bit values: int64, float64, and the integer ops that vectors lack.
#include "kernels/wide.h"
#include "kernels/map/walk.h"
#include "kernels/wide_math.h"

VEC_BEGIN

// What does not fit becomes what x86-64 makes of it, as in TensorFlow.
VEC_INLINE int64_t wide_truncate(double x, Number to) {
    if (to == NUMBER_U64 && x >= 0x1p63) {
        return x < 0x1p64 ? (int64_t)(uint64_t)x : 0;
    }
    if (to == NUMBER_U32 || number_size(to) == 8) {
        return x >= -0x1p63 && x < 0x1p63 ? (int64_t)x : INT64_MIN;
    }
    return to == NUMBER_BOOL ? x != 0 : x >= -0x1p31 && x < 0x1p31 ? (int64_t)x : INT32_MIN;
}

static void wide_cast(Number from, Number to, const Wide *x, Wide *out, ptrdiff_t count) {
    switch (number_is_real(from) ? NUMBER_NONE : from == NUMBER_U64 ? from : to) {
    case NUMBER_NONE:
        WIDE_EACH(count, out[i].integer = wide_truncate(x[i].real, to));
    case NUMBER_U64:
        WIDE_EACH(count,
                  out[i].real = to == NUMBER_F32 ? (float)x[i].natural : (double)x[i].natural);
    case NUMBER_F32:
        WIDE_EACH(count, out[i].real = (float)x[i].integer);
    default:
        WIDE_EACH(count, out[i].real = (double)x[i].integer);
    }
}

VEC_INLINE int64_t wide_divide(Wide x, Wide y, MapOpcode opcode, bool is_signed) {
    bool wants_quotient = opcode == MAP_INT_DIV || opcode == MAP_INT_FLOOR_DIV;
    if (!is_signed) {
        return (int64_t)(wants_quotient ? x.natural / y.natural : x.natural % y.natural);
    }
    if (y.integer == -1) {
        return wants_quotient ? (int64_t)-x.natural : 0;
    }
    int64_t quotient = x.integer / y.integer, rest = x.integer % y.integer;
    int64_t lowers = (opcode == MAP_INT_FLOOR_DIV || opcode == MAP_INT_FLOOR_MOD) & (rest != 0) &
                     ((rest ^ y.integer) < 0);
    return wants_quotient ? quotient - lowers : rest + (y.integer & -lowers);
}

// Whether all lie from -2^30 up to 2^30, or for unsigned types from 0.
WIDE_LOOPS static bool wide_are_small(const Wide *x, ptrdiff_t count, bool is_signed) {
    uint64_t bits = 0, offset = is_signed ? 1 << 30 : 0;
    for (ptrdiff_t i = 0; i < count; i++) {
        bits |= x[i].natural + offset;
    }
    return bits >> (is_signed ? 31 : 30) == 0;
}

// Small integers divide exactly as doubles, for which there are vector instructions. Returns false,
// having written nothing, where a divisor is zero.
WIDE_LOOPS static bool wide_divide_small(MapOpcode opcode, const Wide *x, const Wide *y, Wide *out,
                                         ptrdiff_t count) {
    int32_t floors = -(opcode == MAP_INT_FLOOR_DIV || opcode == MAP_INT_FLOOR_MOD), zeros = 0;
    int32_t wants_quotient = -(opcode == MAP_INT_DIV || opcode == MAP_INT_FLOOR_DIV);
    int32_t tops[WIDE_RUN], bottoms[WIDE_RUN];
    for (ptrdiff_t i = 0; i < count; i++) {
        tops[i] = (int32_t)x[i].integer;
        bottoms[i] = (int32_t)y[i].integer;
        zeros += bottoms[i] == 0;
    }
    if (zeros) {
        return false;
    }
    for (ptrdiff_t i = 0; i < count; i++) {
        int32_t quotient = (int32_t)((double)tops[i] / bottoms[i]);
        int32_t rest = tops[i] - quotient * bottoms[i];
        int32_t lowers = floors & -(rest != 0) & (rest ^ bottoms[i]) >> 31;
        out[i].integer = ((quotient + lowers) & wants_quotient) |
                         ((rest + (bottoms[i] & lowers)) & ~wants_quotient);
    }
    return true;
}

// One bit of all the exponents at a time, so that no branch depends on an element.
WIDE_LOOPS static KernelFault wide_power(bool is_signed, const Wide *x, const Wide *y, Wide *out,
                                         ptrdiff_t count) {
    uint64_t bases[WIDE_RUN], powers[WIDE_RUN], bits = 0;
    for (ptrdiff_t i = 0; i < count; i++) {
        bits |= y[i].natural;
        bases[i] = x[i].natural;
        powers[i] = 1 + ((bases[i] - 1) & -(y[i].natural & 1));
    }
    if (is_signed && (int64_t)bits < 0) {
        return KERNEL_NEGATIVE_POWER;
    }
    for (int bit = 1; bit < 64 && bits >> bit; bit++) {
        for (ptrdiff_t i = 0; i < count; i++) {
            bases[i] *= bases[i];
            powers[i] *= 1 + ((bases[i] - 1) & -(y[i].natural >> bit & 1));
        }
    }
    memcpy(out, powers, count * sizeof *out);
    return KERNEL_OK;
}

VEC_INLINE uint64_t wide_count_ones(uint64_t x) {
    x -= x >> 1 & 0x5555555555555555u;
    x = (x & 0x3333333333333333u) + (x >> 2 & 0x3333333333333333u);
    x = (x + (x >> 4)) & 0x0f0f0f0f0f0f0f0fu;
    x += x >> 8;
    x += x >> 16;
    return (x + (x >> 32)) & 0x7f;
}

static KernelFault wide_checked(MapOpcode opcode, bool is_signed, const Wide *x, const Wide *y,
                                Wide *out, ptrdiff_t count) {
    if (opcode == MAP_INT_POW) {
        return wide_power(is_signed, x, y, out, count);
    }
    if (wide_are_small(x, count, is_signed) && wide_are_small(y, count, is_signed)) {
        return wide_divide_small(opcode, x, y, out, count) ? KERNEL_OK : KERNEL_DIVISION_BY_ZERO;
    }
    for (ptrdiff_t i = 0; i < count; i++) {
        if (y[i].integer == 0) {
            return KERNEL_DIVISION_BY_ZERO;
        }
        out[i].integer = wide_divide(x[i], y[i], opcode, is_signed);
    }
    return KERNEL_OK;
}

VEC_INLINE int wide_shift(Wide y, bool is_signed, unsigned bits) {
    return is_signed && y.integer < 0 ? 0 : (int)(y.natural < bits ? y.natural : bits - 1);
}

#define WIDE_STEP(opcode, field, expression)                                                       \
    case opcode:                                                                                   \
        WIDE_EACH(count, out[i].field = (expression))

// By long division, each step of which is exact. It has the sign of x, or if it `floors` of y.
static double wide_remainder(double x, double y, bool floors) {
    double rest = __builtin_fabs(x), divisor = __builtin_fabs(y), step = divisor;
    if (!(__builtin_isfinite(x) && divisor > 0)) {
        return __builtin_nan("");
    }
    while (step <= rest * 0.5) {
        step *= 2;
    }
    while (step >= divisor && rest >= divisor) {
        rest -= rest >= step ? step : 0;
        step *= 0.5;
    }
    rest = __builtin_copysign(rest, x);
    return floors && rest != 0 && (x < 0) != (y < 0) ? rest + y : rest;
}

static void wide_function(MapOpcode opcode, const Wide *x, const Wide *y, Wide *out,
                          ptrdiff_t count) {
    switch (opcode) {
        WIDE_STEP(MAP_REM, real, wide_remainder(x[i].real, y[i].real, false));
        WIDE_STEP(MAP_FLOOR_MOD, real, wide_remainder(x[i].real, y[i].real, true));
        WIDE_STEP(MAP_FLOOR_DIV, real, wide_floor(x[i].real / y[i].real));
        WIDE_STEP(MAP_SIGMOID, real, wide_sigmoid(x[i].real));
        WIDE_STEP(MAP_TANH, real, wide_tanh(x[i].real));
        WIDE_STEP(MAP_SIGN, real, x[i].real > 0 ? 1 : x[i].real < 0 ? -1 : x[i].real + 0.0);
        WIDE_STEP(MAP_FLOOR, real, wide_floor(x[i].real));
        WIDE_STEP(MAP_CEIL, real, -wide_floor(-x[i].real));
        WIDE_STEP(MAP_ROUND, real, wide_round(x[i].real));
        WIDE_STEP(MAP_SQRT, real, wide_sqrt(x[i].real));
        WIDE_STEP(MAP_RSQRT, real, 1 / wide_sqrt(x[i].real));
        WIDE_STEP(MAP_EXP, real, wide_exp(x[i].real));
        WIDE_STEP(MAP_EXPM1, real, wide_expm1(x[i].real));
        WIDE_STEP(MAP_LOG, real, wide_log(x[i].real));
        WIDE_STEP(MAP_LOG1P, real, wide_log1p(x[i].real));
        WIDE_STEP(MAP_SOFTPLUS, real,
                  wide_max(x[i].real, 0) + wide_log1p(wide_exp(-__builtin_fabs(x[i].real))));
    default:
        WIDE_EACH(count, out[i].real = x[i].real * wide_sigmoid(x[i].real));
    }
}

WIDE_LOOPS static KernelFault wide_apply(MapOpcode opcode, Number type, const Wide *x,
                                         const Wide *y, Wide *out, ptrdiff_t count) {
    bool is_signed = type >= NUMBER_I8 && type <= NUMBER_I64;
    int64_t bias = wide_order_bias(type);
    unsigned bits = 8 * number_size(type);
    switch (opcode) {
        WIDE_STEP(MAP_ADD, real, x[i].real + y[i].real);
        WIDE_STEP(MAP_SUB, real, x[i].real - y[i].real);
        WIDE_STEP(MAP_MUL, real, x[i].real * y[i].real);
        WIDE_STEP(MAP_DIV, real, x[i].real / y[i].real);
        WIDE_STEP(MAP_MIN, real, wide_min(x[i].real, y[i].real));
        WIDE_STEP(MAP_MAX, real, wide_max(x[i].real, y[i].real));
        WIDE_STEP(MAP_EQUAL, integer, x[i].real == y[i].real);
        WIDE_STEP(MAP_NOT_EQUAL, integer, x[i].real != y[i].real);
        WIDE_STEP(MAP_LESS, integer, x[i].real < y[i].real);
        WIDE_STEP(MAP_LESS_EQUAL, integer, x[i].real <= y[i].real);
        WIDE_STEP(MAP_NEG, real, -x[i].real);
        WIDE_STEP(MAP_ABS, integer, x[i].integer & INT64_MAX);
        WIDE_STEP(MAP_INT_ADD, natural, x[i].natural + y[i].natural);
        WIDE_STEP(MAP_INT_SUB, natural, x[i].natural - y[i].natural);
        WIDE_STEP(MAP_INT_MUL, natural, x[i].natural * y[i].natural);
        WIDE_STEP(MAP_INT_MIN, integer,
                  (x[i].integer ^ bias) < (y[i].integer ^ bias) ? x[i].integer : y[i].integer);
        WIDE_STEP(MAP_INT_MAX, integer,
                  (x[i].integer ^ bias) < (y[i].integer ^ bias) ? y[i].integer : x[i].integer);
        WIDE_STEP(MAP_INT_EQUAL, integer, x[i].integer == y[i].integer);
        WIDE_STEP(MAP_INT_NOT_EQUAL, integer, x[i].integer != y[i].integer);
        WIDE_STEP(MAP_INT_LESS, integer, (x[i].integer ^ bias) < (y[i].integer ^ bias));
        WIDE_STEP(MAP_INT_LESS_EQUAL, integer, (x[i].integer ^ bias) <= (y[i].integer ^ bias));
        WIDE_STEP(MAP_AND, natural, x[i].natural & y[i].natural);
        WIDE_STEP(MAP_OR, natural, x[i].natural | y[i].natural);
        WIDE_STEP(MAP_XOR, natural, x[i].natural ^ y[i].natural);
        WIDE_STEP(MAP_INT_NOT, natural, ~x[i].natural);
        WIDE_STEP(MAP_INT_NEG, natural, -x[i].natural);
        WIDE_STEP(MAP_INT_ABS, natural,
                  is_signed && x[i].integer < 0 ? -x[i].natural : x[i].natural);
        WIDE_STEP(MAP_INT_SIGN, integer, is_signed && x[i].integer < 0 ? -1 : x[i].integer != 0);
        WIDE_STEP(MAP_SHIFT_LEFT, natural, x[i].natural << wide_shift(y[i], is_signed, bits));
        WIDE_STEP(MAP_SHIFT_RIGHT, integer,
                  is_signed ? x[i].integer >> wide_shift(y[i], true, bits)
                            : (int64_t)(x[i].natural >> wide_shift(y[i], false, bits)));
        WIDE_STEP(MAP_POPCOUNT, natural, wide_count_ones(x[i].natural << (64 - bits)));
    default:
        return wide_checked(opcode, is_signed, x, y, out, count);
    }
    return KERNEL_OK;
}

VEC_INLINE uint64_t wide_choose(bool condition, Wide x, Wide y) {
    uint64_t mask = -(uint64_t)condition;
    return (x.natural & mask) | (y.natural & ~mask);
}

// The condition is an input, of bytes, or the value of a step.
WIDE_LOOPS static void wide_select(const void *condition, bool is_input, const Wide *x,
                                   const Wide *y, Wide *out, ptrdiff_t count) {
    for (ptrdiff_t i = 0, end = is_input ? count : 0; i < end; i++) {
        out[i].natural = wide_choose(((const uint8_t *)condition)[i], x[i], y[i]);
    }
    for (ptrdiff_t i = 0, end = is_input ? 0 : count; i < end; i++) {
        out[i].natural = wide_choose(((const Wide *)condition)[i].natural, x[i], y[i]);
    }
}

// Most runs fit int32, which vectors can convert.
WIDE_LOOPS static void wide_floats_to_longs(const float *x, int64_t *out, ptrdiff_t count) {
    int32_t large = 0;
    for (ptrdiff_t i = 0; i < count; i++) {
        large += !(__builtin_fabsf(x[i]) < 0x1p31f);
    }
    for (ptrdiff_t i = 0, end = large ? 0 : count; i < end; i++) {
        out[i] = (int32_t)x[i];
    }
    for (ptrdiff_t i = 0; large && i < count; i++) {
        out[i] = __builtin_fabsf(x[i]) < 0x1p63f ? (int64_t)x[i] : INT64_MIN;
    }
}

WIDE_LOOPS static void wide_longs_to_floats(const Wide *x, float *restrict out, ptrdiff_t count) {
    bool is_small = wide_are_small(x, count, true);
    for (ptrdiff_t i = 0, end = is_small ? count : 0; i < end; i++) {
        out[i] = (float)(int32_t)x[i].integer;
    }
    for (ptrdiff_t i = 0; !is_small && i < count; i++) {
        out[i] = (float)x[i].integer;
    }
}

// The casts that models make of large tensors of indices, without widening first.
static bool wide_cast_directly(Number from, Number to, const void *x, void *out, ptrdiff_t count) {
    if (from == NUMBER_F32 && to == NUMBER_I64) {
        wide_floats_to_longs(x, out, count);
    } else if (from == NUMBER_I64 && to == NUMBER_F32) {
        wide_longs_to_floats(x, out, count);
    } else if (number_is_real(from) == number_is_real(to) && number_size(to) > number_size(from) &&
               number_size(to) == 8) {
        wide_load(from, x, out, count);
    } else {
        return false;
    }
    return true;
}

// The elements that go through all steps together.
typedef struct WideBlock {
    const MapParams *p;
    const MapSlot *slots;
    ptrdiff_t at, count;
} WideBlock;

VEC_INLINE char *wide_place(WideBlock block, int slot, Number type) {
    return block.slots[slot].data + block.at * number_size(type);
}

VEC_INLINE Wide *wide_temporary(WideBlock block, int step) {
    _Static_assert(WIDE_TEMPORARIES * MAP_BLOCK * 4 == WIDE_RUN * sizeof(Wide), "they hold a run");
    return (Wide *)block.slots[block.p->operand_count + step * WIDE_TEMPORARIES].data;
}

VEC_INLINE const void *wide_value(WideBlock block, int value, Number type) {
    return value < block.p->input_count ? (void *)wide_place(block, value, type)
                                        : wide_temporary(block, value - block.p->input_count);
}

VEC_INLINE const Wide *wide_operand(WideBlock block, int value, Number type, Wide *room) {
    const void *data = wide_value(block, value, type);
    bool is_narrow = value < block.p->input_count && number_size(type) < 8;
    return is_narrow ? wide_load(type, data, room, block.count) : data;
}

VEC_INLINE KernelFault wide_step(WideBlock block, const WideStep *step, int index) {
    Wide room[2][WIDE_RUN];
    Number from = step->from, to = step->to;
    ptrdiff_t count = block.count;
    bool is_last = index == block.p->step_count - 1;
    char *place = step->result ? wide_place(block, step->result, to) : (char *)room[1];
    if (step->opcode == MAP_CAST && is_last && step->values[0] < block.p->input_count &&
        wide_cast_directly(from, to, wide_place(block, step->values[0], from), place, count)) {
        return KERNEL_OK;
    }
    const Wide *x = wide_operand(block, step->values[0], from, room[0]);
    const Wide *y = step->values[1] == step->values[0]
                        ? x
                        : wide_operand(block, step->values[1], from, room[1]);
    Wide *out = !is_last               ? wide_temporary(block, index)
                : number_size(to) == 8 ? (Wide *)place
                                       : room[0];
    KernelFault fault = KERNEL_OK;
    if (step->opcode == MAP_SELECT) {
        int condition = step->values[2];
        wide_select(wide_value(block, condition, NUMBER_BOOL), condition < block.p->input_count, x,
                    y, out, count);
    } else if (map_is_wide_function(step->opcode)) {
        wide_function(step->opcode, x, y, out, count);
    } else if (step->opcode != MAP_CAST) {
        fault = wide_apply(step->opcode, from, x, y, out, count);
    } else if (number_is_real(from) != number_is_real(to)) {
        wide_cast(from, to, x, out, count);
    } else {
        out = is_last ? (Wide *)x : memcpy(out, x, count * sizeof *out);
    }
    // A narrow value is brought into its type's range by a trip through memory.
    bool wraps = number_size(to) < 8 && (to != NUMBER_BOOL || step->opcode == MAP_CAST);
    if (!fault && (step->result || wraps)) {
        wide_store(to, place, out, count);
    }
    if (!fault && wraps && !is_last) {
        wide_load(to, place, out, count);
    }
    return fault;
}

static KernelFault wide_run(const MapParams *p, const MapSlot *slots, ptrdiff_t rows,
                            ptrdiff_t columns) {
    const WideStep *steps = map_steps(p);
    KernelFault fault = KERNEL_OK;
    for (ptrdiff_t at = 0, total = rows * columns; !fault && at < total; at += WIDE_RUN) {
        WideBlock block = {p, slots, at, total - at < WIDE_RUN ? total - at : WIDE_RUN};
        for (int i = 0; !fault && i < p->step_count; i++) {
            fault = wide_step(block, &steps[i], i);
        }
    }
    return fault;
}

DEFINE_KERNEL(map_wide) {
    return map_walk(call, wide_run);
}

VEC_END
