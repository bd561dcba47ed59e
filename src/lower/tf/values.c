// Constants, identities, checks, filled tensors and sequences.
#include "lower/tf/common.h"
#include "lower/variants.h"

static Value *lower_const(Builder *b, const Op *op) {
    return build_constant(b, op_require_attr(op, "value", ATTR_CONSTANT)->constant);
}

static Value *lower_identity(Builder *b, const Op *op) {
    (void)b;
    return op_operand(op, 0);
}

static void lower_identity_n(Builder *b, const Op *op, Value **results) {
    (void)b;
    tf_set_results(op, results, op_operands(op, 0));
}

static void lower_nothing(Builder *b, const Op *op, Value **results) {
    (void)b;
    (void)op;
    (void)results;
}

static Value *lower_placeholder(Builder *b, const Op *op) {
    build_fail(b, RN_INVALID_ARGUMENT,
               "the outputs depend on placeholder \"%s\", which is not among the inputs",
               op_label(op));
}

static void lower_assert(Builder *b, const Op *op, Value **results) {
    (void)results;
    build_assert(b, tf_operand_of_rank(b, op, 0, 0), op_operands(op, 1), "assertion failed");
}

static Value *lower_check_numerics(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    String message = op_string(op, "message", "");
    build_assert(
        b, tf_apply(b, "tf.IsFinite", VALUES(x), NO_ATTRS), NO_VALUES,
        arena_printf(b->arena, "%.*s: the tensor holds NaN or infinity", STRING_ARGS(message)));
    return x;
}

static Value *lower_ensure_shape(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    const Shape *wanted = &op_require_attr(op, "shape", ATTR_SHAPE)->type->shape;
    if (wanted->rank == RANK_UNKNOWN) {
        return x;
    }
    const char *message =
        arena_printf(b->arena, "the tensor must have shape %s", describe(DT_NONE, wanted).text);
    Dims dims = build_dims(b, x);
    build_require(b, dims.rank == wanted->rank, "%s, but is %s", message,
                  describe_type(x->type).text);
    for (int i = 0; i < dims.rank; i++) {
        if (size_is_known(wanted->dims[i])) {
            dims.at[i] = build_size(b, wanted->dims[i]);
        }
    }
    tf_check_dims(b, x, dims, message);
    return build_reshape(b, x, dims);
}

// ---- Filled tensors and sequences ----

static Value *lower_fill(Builder *b, const Op *op) {
    Value *shape = op_operand(op, 0);
    Dims dims =
        value_rank(shape) == 0 ? DIMS(build_element(b, shape, 0)) : build_unpack_dims(b, shape);
    return build_broadcast(b, build_reshape(b, op_operand(op, 1), NO_DIMS), dims);
}

static Value *lower_empty(Builder *b, const Op *op) {
    Dims dims = build_unpack_dims(b, tf_operand_of_rank(b, op, 0, 1));
    return tf_zeros(b, tf_result_dtype(op, "dtype", 0, DT_F32), dims);
}

static Value *lower_zeros_like(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    if (value_dtype(x) == DT_VARIANT) {
        return build_variant_zeros(b, x);
    }
    return tf_zeros(b, value_dtype(x), build_dims(b, x));
}

static Value *lower_ones_like(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    return build_broadcast(b, build_scalar_like(b, x, 1), build_dims(b, x));
}

static Value *range_count(Builder *b, Value *start, Value *limit, Value *delta) {
    if (dtype_is_integer(value_dtype(start))) {
        Value *step = build_cast(b, delta, DT_I64);
        Value *span = build_sub(b, build_cast(b, limit, DT_I64), build_cast(b, start, DT_I64));
        if (tf_size_is(step, 1)) {
            // A negative count is iota's to refuse.
            return span;
        }
        tf_check(b, tf_is_above(b, build_unary(b, SCALAR_ABS, step), 0), "delta must not be 0");
        span = build_mul(b, span, build_unary(b, SCALAR_SIGN, step));
        tf_check(b, tf_is_above(b, span, -1), "delta leads away from the limit");
        return tf_ceil_div(b, span, build_unary(b, SCALAR_ABS, step));
    }
    Value *steps = build_div(b, build_sub(b, limit, start), delta);
    Value *forward = build_less_equal(b, build_scalar_like(b, steps, 0), steps);
    tf_check(b, build_and(b, forward, tf_is_below(b, tf_widen(b, steps), MAX_ELEMENTS)),
             "delta does not lead to the limit");
    return build_cast(b, build_unary(b, SCALAR_CEIL, steps), DT_I64);
}

static Value *lower_range(Builder *b, const Op *op) {
    Value *start = build_reshape(b, op_operand(op, 0), NO_DIMS);
    Value *limit = build_reshape(b, op_operand(op, 1), NO_DIMS);
    Value *delta = build_reshape(b, op_operand(op, 2), NO_DIMS);
    Value *sequence = build_iota(b, value_dtype(start), range_count(b, start, limit, delta));
    if (!tf_size_is(delta, 1)) {
        sequence = build_mul(b, sequence, delta);
    }
    return tf_size_is(start, 0) ? sequence : build_add(b, sequence, start);
}

static Value *lower_lin_space(Builder *b, const Op *op) {
    Value *start = tf_operand_of_rank(b, op, 0, 0);
    Value *stop = tf_operand_of_rank(b, op, 1, 0);
    Value *count = tf_size_operand(b, op, 2);
    tf_check(b, tf_is_above(b, count, 0), "the count must be positive");
    DType dtype = value_dtype(start);
    Value *gaps = build_max(b, tf_plus(b, count, -1), build_size(b, 1));
    Value *step = build_div(b, build_sub(b, stop, start), build_cast(b, gaps, dtype));
    Value *place = build_iota(b, DT_I32, count);
    Value *inner = build_add(b, start, build_mul(b, step, build_cast(b, place, dtype)));
    return build_select(b, build_equal(b, place, build_cast(b, gaps, DT_I32)), stop, inner);
}

static Value *lower_one_hot(Builder *b, const Op *op) {
    Value *indices = op_operand(op, 0);
    int rank = value_rank(indices) + 1;
    build_require(b, op_int(op, "axis", -1) >= -1, "the axis must be -1 or more");
    int axis = build_axis(b, op_int(op, "axis", -1), rank);
    // In int32, for which the comparison of every pair has a vector kernel.
    indices = value_dtype(indices) == DT_I64 ? tf_clamp(b, indices, -1, INT32_MAX) : indices;
    Value *classes = tf_along_axis(b, build_iota(b, DT_I32, tf_size_operand(b, op, 1)), axis, rank);
    Value *hot = build_equal(b, build_expand(b, build_cast(b, indices, DT_I32), axis), classes);
    return build_select(b, hot, tf_operand_of_rank(b, op, 2, 0), tf_operand_of_rank(b, op, 3, 0));
}

const Lowering tf_value_lowerings[] = {
    {"tf.Const", lower_const},
    {"tf.HostConst", lower_const},
    {"tf.Identity", lower_identity},
    {"tf.RefIdentity", lower_identity},
    {"tf.Snapshot", lower_identity},
    {"tf.DeepCopy", lower_identity},
    {"tf.StopGradient", lower_identity},
    {"tf.PreventGradient", lower_identity},
    {"tf.GuaranteeConst", lower_identity},
    {"tf.DebugGradientIdentity", lower_identity},
    {"tf.PlaceholderWithDefault", lower_identity},
    // The library never prints.
    {"tf.Print", lower_identity},
    {"tf.PrintV2", .many = lower_nothing},
    {"tf.IdentityN", .many = lower_identity_n},
    {"tf.NoOp", .many = lower_nothing},
    {"tf.DisableCopyOnRead", .many = lower_nothing},
    {"tf.Placeholder", lower_placeholder},
    {"tf.PlaceholderV2", lower_placeholder},
    {"tf.Assert", .many = lower_assert},
    {"tf.CheckNumerics", lower_check_numerics},
    {"tf.CheckNumericsV2", lower_check_numerics},
    {"tf.EnsureShape", lower_ensure_shape},
    {"tf.Fill", lower_fill},
    {"tf.Empty", lower_empty},
    {"tf.ZerosLike", lower_zeros_like},
    {"tf.OnesLike", lower_ones_like},
    {"tf.Range", lower_range},
    {"tf.LinSpace", lower_lin_space},
    {"tf.OneHot", lower_one_hot},
    {0},
};
