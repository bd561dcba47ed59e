// The fixed-point softmax, and the cell of the integer LSTM.
#include "kernels/integer/ivec.h"
#include "kernels/integer/softmax.h"

VEC_BEGIN

DEFINE_KERNEL(integer_softmax) {
    integer_softmax_rows(call->params, call->buffers, call->begin, call->end);
    return KERNEL_OK;
}

// ---- Fixed-point numbers of 16 bits, one to a lane. See fixed_logistic_short(). ----

VEC_INLINE VecInt short_product(VecInt a, VecInt b) {
    return (a * b + (1 << 14)) >> 15;
}

VEC_INLINE VecInt short_constant(int32_t wide) {
    return vec_int_splat(fixed_rounding_shift(wide, 16));
}

VEC_INLINE VecInt short_saturate(VecInt x) {
    return ivec_clamp(x, INT16_MIN, INT16_MAX);
}

VEC_INLINE VecInt short_shift(VecInt x, int shift) {
    return (x + (1 << (shift - 1)) + (x >> 31)) >> shift;
}

// exp(-magnitude)
VEC_INLINE VecInt short_exp(VecInt magnitude, int integer_bits) {
    static const int32_t powers[] = FIXED_EXP_POWERS;
    int fraction_bits = 15 - integer_bits;
    int32_t quarter = 1 << (fraction_bits - 2);
    VecInt part = (-magnitude & (quarter - 1)) - quarter;
    VecInt x = part * (1 << integer_bits) + (1 << 12);
    VecInt square = short_product(x, x);
    VecInt higher = short_shift(short_product(square, square), 2) + short_product(square, x);
    VecInt series = x + short_shift(short_product(higher, short_constant(FIXED_THIRD)) + square, 1);
    VecInt centre = short_constant(FIXED_EXP_OF_MINUS_EIGHTH);
    VecInt result = short_saturate(centre + short_product(centre, series));
    VecInt rest = part + magnitude;
    for (int k = 0; k < 7 && k - 2 < integer_bits; k++) {
        VecMask is_clear = vec_int_equal(rest & quarter << k, vec_int_splat(0));
        result = vec_int_select(is_clear, result, short_product(result, short_constant(powers[k])));
    }
    if (integer_bits > 5) {
        result = vec_int_select(vec_int_less(vec_int_splat(32 << fraction_bits), magnitude),
                                vec_int_splat(0), result);
    }
    return result;
}

VEC_INLINE VecInt short_two_over_one_plus(VecInt x) {
    VecInt half = (x + INT16_MAX + 1) >> 1;
    VecInt y = short_constant(1515870810) + short_product(half, short_constant(-1010580540));
    VEC_UNROLL
    for (int step = 0; step < 3; step++) {
        y += short_product(y, (1 << 13) - short_product(half, y)) * 4;
    }
    return y;
}

static VecInt short_logistic(VecInt x) {
    VecInt zero = vec_int_splat(0);
    VecInt y = short_saturate(short_two_over_one_plus(short_exp(ivec_max(x, -x), 3)) * 2);
    y = vec_int_select(vec_int_less(x, zero), INT16_MAX - y, y);
    return vec_int_select(vec_int_equal(x, zero), vec_int_splat(1 << 14), y);
}

static VecInt short_tanh(VecInt x, int integer_bits) {
    VecInt zero = vec_int_splat(0);
    VecInt y = short_two_over_one_plus(short_exp(ivec_max(x, -x), integer_bits + 1));
    y = short_saturate((y - (1 << 13)) * 4);
    return vec_int_select(vec_int_equal(x, zero), zero,
                          vec_int_select(vec_int_less(x, zero), -y, y));
}

VEC_INLINE VecInt lstm_gate(void *const *buffers, ptrdiff_t place, ptrdiff_t count) {
    VecInt of_input = ivec_widen_up_to((const int16_t *)buffers[0] + place, INTEGER_I16, count);
    return short_saturate(
        ivec_add(of_input, ivec_load_up_to((const int32_t *)buffers[1] + place, 4 * count)));
}

DEFINE_KERNEL(integer_lstm) {
    const IntegerLstmParams *p = call->params;
    void *const *buffers = call->buffers;
    const ptrdiff_t units = p->units;
    IntegerRange shorts = {INTEGER_I16, 0, INT16_MIN, INT16_MAX};
    IvecRange bytes = ivec_range(&p->range);
    for (ptrdiff_t row = call->begin; row < (ptrdiff_t)call->end; row++) {
        for (ptrdiff_t unit = 0; unit < units; unit += VEC_LANES) {
            ptrdiff_t count = units - unit < VEC_LANES ? units - unit : VEC_LANES;
            ptrdiff_t gates = row * p->gates * units + unit;
            ptrdiff_t place = row * units + unit;
            VecInt forget = short_logistic(lstm_gate(buffers, gates, count));
            VecInt update = short_tanh(lstm_gate(buffers, gates + units, count), 3);
            VecInt output = short_logistic(lstm_gate(buffers, gates + 2 * units, count));
            VecInt input = p->gates == 4
                               ? short_logistic(lstm_gate(buffers, gates + 3 * units, count))
                               : INT16_MAX - forget;
            VecInt cell = ivec_widen_up_to((const int16_t *)buffers[2] + place, INTEGER_I16, count);
            cell = short_saturate(short_shift(cell * forget, 15) +
                                  short_shift(input * update, 15 + p->cell_bits));
            cell = p->clip > 0 ? ivec_clamp(cell, -p->clip, p->clip) : cell;
            VecInt hidden[4] = {
                ivec_rescale_by(output * short_tanh(cell, p->cell_bits), p->hidden)};
            ivec_store_up_to((char *)buffers[3] + place, ivec_to_bytes(hidden, &bytes), count);
            ivec_store_wide((int16_t *)buffers[4] + place, cell, &shorts, count);
        }
    }
    return KERNEL_OK;
}

VEC_END
