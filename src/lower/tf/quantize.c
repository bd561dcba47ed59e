// QuantizeV2 and Dequantize: between floats and integer levels that span a range.
#include "lower/tf/fake_quant.h"

#include <math.h>

typedef enum Mode { MIN_COMBINED, MIN_FIRST, SCALED } Mode;

typedef struct Scheme {
    Mode mode;
    double lowest, highest; // the levels; only SCALED may leave out the lowest
    Value *min, *max;       // these broadcast against the tensor
} Scheme;

static Value *read_bound(Builder *b, const Op *op, int operand) {
    Value *x = op_operand(op, 0);
    int64_t axis = op_int(op, "axis", -1);
    build_require(b, axis >= -1 && axis < value_rank(x), "the axis is out of range");
    if (axis < 0) {
        return build_reshape(b, op_operand(op, operand), NO_DIMS);
    }
    Value *bound = tf_operand_of_rank(b, op, operand, 1);
    tf_check_same_size(b, build_dim(b, bound, 0), build_dim(b, x, (int)axis),
                       "there must be one range for each position of the axis");
    return tf_along_axis(b, bound, (int)axis, value_rank(x));
}

static Scheme read_scheme(Builder *b, const Op *op, DType dtype) {
    static const char *const modes[] = {"MIN_COMBINED", "MIN_FIRST", "SCALED", NULL};
    build_require(b, dtype_is_integer(dtype) && dtype_size(dtype) <= 4,
                  "the quantised type must be an integer of up to 32 bits");
    Mode mode = (Mode)op_choice(op, "mode", modes, MIN_COMBINED);
    double count = ldexp(1, 8 * (int)dtype_size(dtype));
    double lowest = dtype_is_signed(dtype) ? -count / 2 : 0;
    bool narrow = mode == SCALED && op_bool(op, "narrow_range", false);
    return (Scheme){mode, lowest + narrow, lowest + count - 1, read_bound(b, op, 1),
                    read_bound(b, op, 2)};
}

static Value *round_half_away(Builder *b, Value *x) {
    Value *even = build_unary(b, SCALAR_ROUND, x);
    Value *is_tie = tf_is(b, build_unary(b, SCALAR_ABS, build_sub(b, x, even)), 0.5);
    Value *away = build_add(b, x, tf_times(b, build_unary(b, SCALAR_SIGN, x), 0.5));
    return build_select(b, is_tie, away, even);
}

static Value *number_over(Builder *b, double number, Value *x) {
    return build_div(b, build_scalar_like(b, x, number), x);
}

// ---- To levels ----

// Makes the range hold zero, and be no narrower than the op asks.
static void widen_range(Builder *b, const Op *op, Scheme *s) {
    tf_check(b, build_unary(b, SCALAR_NOT, build_less(b, s->max, s->min)),
             "min_range must not be above max_range");
    Value *zero = build_zero(b, DT_F32);
    Value *reach =
        build_max(b, build_unary(b, SCALAR_ABS, s->min), build_unary(b, SCALAR_ABS, s->max));
    Value *least = tf_times(b, build_max(b, reach, build_scalar(b, DT_F32, 1)),
                            op_float(op, "ensure_minimum_range", 0.01));
    s->min = build_min(b, s->min, zero);
    s->max = build_max(b, build_max(b, s->max, build_add(b, s->min, least)), zero);
}

static Value *clamp_to_range(Builder *b, Value *x, const Scheme *s) {
    return build_max(b, build_min(b, x, s->max), s->min);
}

// Moves the range to the one that the levels span.
static Value *scaled_levels(Builder *b, Value *x, Scheme *s, bool ties_to_even) {
    Value *scale =
        build_min(b, tf_side_scale(b, s->min, s->lowest), tf_side_scale(b, s->max, s->highest));
    s->min = number_over(b, s->lowest, scale);
    s->max = number_over(b, s->highest, scale);
    Value *levels = build_mul(b, clamp_to_range(b, x, s), scale);
    return ties_to_even ? build_unary(b, SCALAR_ROUND, levels) : round_half_away(b, levels);
}

static Value *offset_levels(Builder *b, Value *x, const Scheme *s) {
    Value *span = build_sub(b, s->max, s->min);
    Value *scale =
        tf_mask(b, tf_is_above(b, span, 0), number_over(b, s->highest - s->lowest, span));
    if (s->mode == MIN_FIRST) {
        Value *first = tf_plus(b, round_half_away(b, build_mul(b, s->min, scale)), -s->lowest);
        Value *levels = build_sub(b, round_half_away(b, build_mul(b, x, scale)), first);
        return tf_clamp(b, levels, s->lowest, s->highest);
    }
    Value *levels = build_mul(b, build_sub(b, clamp_to_range(b, x, s), s->min), scale);
    return round_half_away(b, tf_plus(b, levels, s->lowest));
}

static void lower_quantize(Builder *b, const Op *op, Value **results) {
    static const char *const roundings[] = {"HALF_AWAY_FROM_ZERO", "HALF_TO_EVEN", NULL};
    DType dtype = tf_result_dtype(op, "T", 0, DT_NONE);
    Scheme s = read_scheme(b, op, dtype);
    bool ties_to_even = op_choice(op, "round_mode", roundings, 0);
    build_require(b, !ties_to_even || s.mode == SCALED, "HALF_TO_EVEN needs the mode SCALED");
    widen_range(b, op, &s);
    Value *x = op_operand(op, 0);
    Value *levels =
        s.mode == SCALED ? scaled_levels(b, x, &s, ties_to_even) : offset_levels(b, x, &s);
    // A single range comes back as scalars, even where it went in as vectors.
    bool is_single = value_rank(s.min) == 0 || tf_static_dim(b, op_operand(op, 1), 0) == 1;
    Dims dims = is_single ? NO_DIMS : build_dims(b, op_operand(op, 1));
    tf_set_results(op, results,
                   VALUES(build_cast(b, levels, dtype), build_reshape(b, s.min, dims),
                          build_reshape(b, s.max, dims)));
}

// ---- From levels ----

static Value *lower_dequantize(Builder *b, const Op *op) {
    DType stored = value_dtype(op_operand(op, 0));
    Scheme s = read_scheme(b, op, stored);
    Value *levels = build_cast(b, op_operand(op, 0), DT_F32);
    Value *step = tf_over(b, build_sub(b, s.max, s.min), s.highest - s.lowest);
    Value *y;
    if (s.mode == SCALED) {
        step = tf_over(b, s.max, s.highest);
        step = dtype_is_signed(stored) ? build_max(b, tf_over(b, s.min, s.lowest), step) : step;
        y = build_mul(b, levels, step);
    } else if (s.mode == MIN_FIRST) {
        Value *on_a_level = build_mul(b, round_half_away(b, build_div(b, s.min, step)), step);
        Value *first = build_select(b, build_equal(b, s.min, s.max), s.min, on_a_level);
        y = build_add(b, build_sub(b, first, tf_times(b, step, s.lowest)),
                      build_mul(b, levels, step));
    } else {
        y = build_add(b, build_mul(b, tf_plus(b, levels, -s.lowest), step), s.min);
    }
    return build_cast(b, y, tf_result_dtype(op, "dtype", 0, DT_F32));
}

const Lowering tf_quantize_lowerings[] = {
    {"tf.QuantizeV2", .many = lower_quantize},
    {"tf.Dequantize", lower_dequantize},
    {0},
};
