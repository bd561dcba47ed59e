// The ops that round floats as quantisation would, and their gradients.
#include "lower/tf/fake_quant.h"

#include "ops/trained_range.h"

#include <float.h>
#include <math.h>

// ---- FakeQuant ----

// A range that has been moved so that zero is one of its levels.
typedef struct Nudged {
    Value *min, *max, *scale, *inverse_scale;
    Value *is_unset; // whether the range was [0, 0]
} Nudged;

enum { RANGE_IN_ATTRS, RANGE_IN_SCALARS, RANGE_PER_CHANNEL };

static Value *round_half_up(Builder *b, Value *x) {
    return build_unary(b, SCALAR_FLOOR, tf_plus(b, x, 0.5));
}

// The input is operand `input`, and the range follows it.
static Nudged read_range(Builder *b, const Op *op, int input) {
    Value *min, *max;
    if (lowering_variant(op) == RANGE_IN_ATTRS) {
        build_require(b, op_float(op, "min", -6) < op_float(op, "max", 6), "min must be below max");
        min = build_scalar(b, DT_F32, op_float(op, "min", -6));
        max = build_scalar(b, DT_F32, op_float(op, "max", 6));
    } else {
        int rank = lowering_variant(op) == RANGE_PER_CHANNEL;
        min = tf_operand_of_rank(b, op, input + 1, rank);
        max = tf_operand_of_rank(b, op, input + 2, rank);
    }
    int64_t bits = op_int(op, "num_bits", 8);
    build_require(b, bits >= 2 && bits <= 16, "num_bits must be from 2 to 16");
    double lowest = op_bool(op, "narrow_range", false);
    double highest = (1 << bits) - 1;
    Value *span = build_sub(b, max, min);
    Value *scale = tf_over(b, span, highest - lowest);
    Value *zero =
        tf_clamp(b, tf_number_minus(b, lowest, build_div(b, min, scale)), lowest, highest);
    Value *whole = build_unary(b, SCALAR_FLOOR, zero);
    zero = build_select(b, tf_is_below(b, build_sub(b, zero, whole), 0.5), whole,
                        tf_plus(b, whole, 1));
    return (Nudged){
        build_mul(b, tf_number_minus(b, lowest, zero), scale),
        build_mul(b, tf_number_minus(b, highest, zero), scale),
        scale,
        build_div(b, build_scalar_like(b, span, highest - lowest), span),
        build_and(b, tf_is(b, min, 0), tf_is(b, max, 0)),
    };
}

static Value *lower_fake_quant(Builder *b, const Op *op) {
    Nudged range = read_range(b, op, 0);
    double min, max;
    if (op_attr(op, KEEP_TRAINED_RANGE) && !value_constant(op_operand(op, 0)) &&
        op_int(op, "num_bits", 8) == 8 && !op_bool(op, "narrow_range", false) &&
        value_is_splat(range.min, &min) && value_is_splat(range.max, &max) && min < max) {
        return build_trained_range(b, op_operand(op, 0), min, max);
    }
    Value *clamped = build_max(b, build_min(b, op_operand(op, 0), range.max), range.min);
    Value *shifted = build_sub(b, clamped, range.min);
    // One of TensorFlow's three kernels divides, which decides ties.
    Value *levels = lowering_variant(op) == RANGE_IN_SCALARS
                        ? build_div(b, shifted, range.scale)
                        : build_mul(b, shifted, range.inverse_scale);
    Value *zero =
        round_half_up(b, build_mul(b, tf_number_minus(b, 0, range.min), range.inverse_scale));
    Value *y = build_mul(b, round_half_up(b, build_sub(b, levels, zero)), range.scale);
    return tf_mask(b, build_unary(b, SCALAR_NOT, range.is_unset), y);
}

static void lower_fake_quant_gradient(Builder *b, const Op *op, Value **results) {
    Value *gradient = op_operand(op, 0);
    Value *x = op_operand(op, 1);
    tf_check_same_shape(b, gradient, x);
    Nudged range = read_range(b, op, 1);
    Value *inside =
        build_and(b, build_less_equal(b, range.min, x), build_less_equal(b, x, range.max));
    Value *of_x = tf_mask(b, build_or(b, inside, range.is_unset), gradient);
    Axes axes = axes_all(value_rank(x) - value_rank(range.min));
    Value *below = tf_mask(b, build_less(b, x, range.min), gradient);
    Value *above = tf_mask(b, build_less(b, range.max, x), gradient);
    tf_set_results(op, results,
                   VALUES(of_x, build_reduce(b, REDUCE_SUM, below, axes, false),
                          build_reduce(b, REDUCE_SUM, above, axes, false)));
}

// ---- QuantizeAndDequantize. The variant is the version. ----

// The axes that one range covers.
static Axes range_axes(Builder *b, const Op *op, Value *x) {
    int64_t axis = op_int(op, "axis", -1);
    build_require(b, axis >= -1 && axis < value_rank(x), "the axis is out of range");
    return axes_all(value_rank(x)) & ~(axis < 0 ? 0 : 1U << axis);
}

static Value *given_bound(Builder *b, const Op *op, int operand, Value *x) {
    int axis = (int)op_int(op, "axis", -1);
    Value *bound = tf_operand_of_rank(b, op, operand, axis >= 0);
    return axis < 0 ? bound : tf_along_axis(b, bound, axis, value_rank(x));
}

static Value *read_bound(Builder *b, const Op *op, Reduction side, Value *x) {
    Axes axes = range_axes(b, op, x);
    if (!op_bool(op, "range_given", lowering_variant(op) == 3)) {
        return build_reduce(b, side, x, axes, true);
    }
    if (lowering_variant(op) == 1) {
        return build_scalar_like(b, x,
                                 op_float(op, side == REDUCE_MIN ? "input_min" : "input_max", 0));
    }
    return given_bound(b, op, side == REDUCE_MIN ? 1 : 2, x);
}

Value *tf_side_scale(Builder *b, Value *bound, double level) {
    Value *scale = build_div(b, build_scalar_like(b, bound, level), bound);
    Value *largest = build_scalar_like(b, bound, value_dtype(bound) == DT_F64 ? DBL_MAX : FLT_MAX);
    return build_select(b, tf_is_above(b, tf_times(b, bound, level), 0), scale, largest);
}

static Value *lower_quantize_and_dequantize(Builder *b, const Op *op) {
    static const char *const modes[] = {"HALF_TO_EVEN", "HALF_UP", NULL};
    int version = lowering_variant(op);
    Value *x = op_operand(op, 0);
    int64_t bits = version == 3 ? build_known_int(b, op_operand(op, 3), "num_bits")
                                : op_int(op, "num_bits", 8);
    bool is_signed = op_bool(op, "signed_input", true);
    build_require(b, bits > 0 && bits < (is_signed ? 62 : 63), "num_bits is out of range");
    double highest = ldexp(1, (int)bits - is_signed) - 1;
    double lowest = is_signed ? op_bool(op, "narrow_range", false) - highest - 1 : 0;

    Value *min = read_bound(b, op, REDUCE_MIN, x);
    Value *max = read_bound(b, op, REDUCE_MAX, x);
    Value *from_min = tf_side_scale(b, min, lowest);
    Value *from_max = tf_side_scale(b, max, highest);
    Value *min_rules = build_less(b, from_min, from_max);
    Value *step = build_select(b, min_rules, tf_over(b, min, lowest), tf_over(b, max, highest));
    if (op_bool(op, "range_given", version == 3)) {
        tf_check(b, build_less_equal(b, min, max), "input_min must not be above input_max");
        x = build_min(b, x, build_select(b, min_rules, tf_times(b, step, highest), max));
        x = build_max(b, x, build_select(b, min_rules, min, tf_times(b, step, lowest)));
    }
    Value *levels = build_mul(b, x, build_select(b, min_rules, from_min, from_max));
    levels = op_choice(op, "round_mode", modes, 0) ? round_half_up(b, levels)
                                                   : build_unary(b, SCALAR_ROUND, levels);
    return build_mul(b, levels, step);
}

static void lower_quantize_and_dequantize_grad(Builder *b, const Op *op, Value **results) {
    Value *x = op_operand(op, 1);
    tf_check_same_shape(b, op_operand(op, 0), x);
    range_axes(b, op, x);
    Value *inside = build_and(b, build_less_equal(b, given_bound(b, op, 2, x), x),
                              build_less_equal(b, x, given_bound(b, op, 3, x)));
    Value *zeros = tf_zeros(b, value_dtype(x), build_dims(b, op_operand(op, 2)));
    tf_set_results(op, results, VALUES(tf_mask(b, inside, op_operand(op, 0)), zeros, zeros));
}

const Lowering tf_fake_quant_lowerings[] = {
    {"tf.FakeQuantWithMinMaxArgs", lower_fake_quant, .variant = RANGE_IN_ATTRS},
    {"tf.FakeQuantWithMinMaxVars", lower_fake_quant, .variant = RANGE_IN_SCALARS},
    {"tf.FakeQuantWithMinMaxVarsPerChannel", lower_fake_quant, .variant = RANGE_PER_CHANNEL},
    {"tf.FakeQuantWithMinMaxArgsGradient", .many = lower_fake_quant_gradient,
     .variant = RANGE_IN_ATTRS},
    {"tf.FakeQuantWithMinMaxVarsGradient", .many = lower_fake_quant_gradient,
     .variant = RANGE_IN_SCALARS},
    {"tf.FakeQuantWithMinMaxVarsPerChannelGradient", .many = lower_fake_quant_gradient,
     .variant = RANGE_PER_CHANNEL},
    {"tf.QuantizeAndDequantize", lower_quantize_and_dequantize, .variant = 1},
    {"tf.QuantizeAndDequantizeV2", lower_quantize_and_dequantize, .variant = 2},
    {"tf.QuantizeAndDequantizeV3", lower_quantize_and_dequantize, .variant = 3},
    {"tf.QuantizeAndDequantizeV4", lower_quantize_and_dequantize, .variant = 4},
    {"tf.QuantizeAndDequantizeV4Grad", .many = lower_quantize_and_dequantize_grad},
    {0},
};
