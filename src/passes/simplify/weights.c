// The guards and results of weights.rules.
#include "passes/simplify/weights.h"

#include <math.h>

// Far from both ends of float32, whatever a real model's weights are.
static const double LARGEST_SCALE = 1e12;
// Summing after the product, not before, costs this many rounding errors of the weights' size.
static const double LARGEST_OFFSET = 4;
// Folding an offset reads the weights once more, which only pays for small ones.
enum { MOST_OFFSET_WEIGHTS = 1 << 17 };

bool is_per_channel(const Value *constant, const Value *x) {
    const Shape *shape = value_shape(constant);
    return (value_dtype(x) == DT_F32 || value_dtype(x) == DT_F64) &&
           fits_within(shape, value_shape(x)) &&
           (shape->rank == 0 || shape_product(shape, 0, shape->rank - 1) == 1);
}

bool is_per_input(const Value *constant, const Value *x, const Value *product) {
    return is_per_channel(constant, x) &&
           (shape_count(value_shape(constant)) == 1 || !op_bool(product->op, "transpose_x", false));
}

static bool has_magnitudes(const Value *value, double least, double most) {
    Constant *constant = value_constant(value);
    const void *data = constant->is_splat ? constant->recipe : constant_data(constant);
    int64_t count = constant->is_splat ? 1 : constant_count(constant);
    for (int64_t i = 0; i < count; i++) {
        double magnitude = fabs(element_get(value_dtype(value), data, i));
        if (!(magnitude >= least && magnitude <= most)) {
            return false;
        }
    }
    return true;
}

bool is_moderate(const Value *constant) {
    return has_magnitudes(constant, 0, LARGEST_SCALE);
}

bool is_invertible(const Value *constant) {
    return has_magnitudes(constant, 1 / LARGEST_SCALE, LARGEST_SCALE);
}

bool comes_from_weights(const Value *value) {
    enum { MOST_MOVES = 3 };
    for (int moves = 0; moves < MOST_MOVES && one_use(value) &&
                        (value_op(value, OP_RESHAPE) || value_op(value, OP_TRANSPOSE));
         moves++) {
        value = op_operand(value->op, 0);
    }
    return one_use(value) && value_op(value, OP_DOT) && value_constant(op_operand(value->op, 1)) &&
           value_constant(op_operand(value->op, 2));
}

bool can_take_offset(const Value *product, const Value *offset) {
    const Op *op = product->op;
    const Value *weights = op_operand(op, 1);
    bool fits = shape_count(value_shape(weights)) <= MOST_OFFSET_WEIGHTS;
    if (op_code(op) == OP_DOT) {
        fits = fits && value_rank(weights) == 2 && !op_bool(op, "transpose_x", false);
    } else {
        Window window = op_window(op);
        for (int axis = 0; axis < value_rank(weights) - 2; axis++) {
            fits = fits && (window.padding == PADDING_SAME
                                ? value_size(weights, axis) == 1
                                : window.pads_low[axis] == 0 && window.pads_high[axis] == 0);
        }
    }
    return fits && has_magnitudes(offset, 0, LARGEST_OFFSET);
}

Value *as_vector(Builder *b, Value *constant) {
    int64_t count = shape_count(value_shape(constant));
    return build_reshape(b, constant, count == 1 ? NO_DIMS : DIMS(build_size(b, count)));
}

Value *reciprocal(Builder *b, Value *constant) {
    return build_div(b, build_scalar_like(b, constant, 1), constant);
}

// Whether the weights end with [outputs, inputs], and not with [inputs, outputs].
static bool has_outputs_first(const Op *op) {
    return op_code(op) == OP_CONV_TRANSPOSE || op_bool(op, "transpose_y", false);
}

static Value *as_column(Builder *b, Value *vector) {
    return value_rank(vector) == 0 ? vector : build_expand(b, vector, 1);
}

Value *scale_outputs(Builder *b, const Value *product, Value *scale) {
    const Op *op = product->op;
    Value *weights =
        build_mul(b, op_operand(op, 1), has_outputs_first(op) ? as_column(b, scale) : scale);
    Value *bias = op_operand(op, 2);
    double number = 0;
    if (!value_is_splat(bias, &number) || number != 0) {
        bias = build_mul(b, bias, scale);
    }
    return rule_rebuild(b, product, VALUES(op_operand(op, 0), weights, bias));
}

// A value for each input channel, laid out to broadcast against the weights.
static Value *against_weights(Builder *b, const Op *op, Value *vector) {
    int64_t groups = op_int(op, "groups", 1);
    if (value_rank(vector) == 0 || has_outputs_first(op)) {
        return vector;
    }
    if (groups == 1) {
        return as_column(b, vector);
    }
    Size inputs = value_size(op_operand(op, 1), -2);
    Size outputs = value_size(op_operand(op, 1), -1);
    Value *by_group = build_reshape(b, vector, build_static_dims(b, SHAPE(groups, inputs, 1)));
    Value *repeated =
        build_broadcast(b, build_transpose(b, by_group, INTS(1, 0, 2)),
                        build_static_dims(b, SHAPE(inputs, groups, outputs / groups)));
    return build_reshape(b, repeated, build_static_dims(b, SHAPE(inputs, outputs)));
}

Value *scale_inputs(Builder *b, const Value *product, Value *scale) {
    return build_mul(b, op_operand(product->op, 1), against_weights(b, product->op, scale));
}

Value *product_of_offset(Builder *b, const Value *product, Value *offset) {
    Value *terms = scale_inputs(b, product, offset);
    int outputs = value_rank(terms) - (has_outputs_first(product->op) ? 2 : 1);
    Axes others = ((1U << value_rank(terms)) - 1) & ~(1U << outputs);
    return build_reduce(b, REDUCE_SUM, terms, others, false);
}
