// Raising reductions, and the ops that work along the last axis.
#include "passes/raise/raise.h"

#include "passes/simplify/decompose.h"

static Value *raise_reduce(Builder *b, const Op *op) {
    static const char *const builtins[] = {
        [REDUCE_SUM] = "tfl.sum",        [REDUCE_PRODUCT] = "tfl.reduce_prod",
        [REDUCE_MIN] = "tfl.reduce_min", [REDUCE_MAX] = "tfl.reduce_max",
        [REDUCE_MEAN] = "tfl.mean",
    };
    Value *x = op_operand(op, 0);
    Reduction kind = op_reduction(op);
    const char *name = builtins[kind];
    if (value_dtype(x) == DT_BOOL) {
        name = kind == REDUCE_MIN ? "tfl.reduce_all" : "tfl.reduce_any";
    }
    Ints axes = {0};
    for (int i = 0; i < value_rank(x); i++) {
        if (op_axes(op) >> i & 1) {
            axes.at[axes.count++] = i;
        }
    }
    return lite_value(b, name, VALUES(x, lite_ints(b, axes)), ATTRS({"keep_dims", attr_bool(true)}),
                      result_type(op));
}

static Value *axis_of(Builder *b, const Op *op) {
    return build_scalar(b, DT_I32, (double)op_int(op, "axis", 0));
}

static Value *raise_arg_reduce(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    if (value_dtype(x) == DT_I64) { // LiteRT's does not take it
        int axis = (int)op_int(op, "axis", 0);
        Value *is_best = build_equal(b, x, build_reduce(b, op_reduction(op), x, 1U << axis, true));
        return build_arg_reduce(b, REDUCE_MAX, build_cast(b, is_best, DT_I32), axis,
                                result_type(op)->dtype);
    }
    return lite_value(b, op_reduction(op) == REDUCE_MIN ? "tfl.arg_min" : "tfl.arg_max",
                      VALUES(x, axis_of(b, op)),
                      ATTRS({"output_type", attr_dtype(b->arena, result_type(op)->dtype)}),
                      result_type(op));
}

// x moved along the op's axis in its direction, with ones coming in.
static Value *shift_in_ones(Builder *b, const Op *op, Value *x, int64_t distance) {
    int axis = (int)op_int(op, "axis", 0);
    bool reverse = op_bool(op, "reverse", false);
    Dims none = build_static_dims(b, (Shape){value_rank(x)}), some = none;
    some.at[axis] = build_size(b, distance);
    Value *padded = build_pad(b, PAD_CONSTANT, x, build_scalar_like(b, x, 1), reverse ? none : some,
                              reverse ? some : none);
    return build_slice_axis(b, padded, axis, (reverse ? some : none).at[axis],
                            build_dim(b, x, axis));
}

// Each round doubles the run that an element covers.
static Value *running_product(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    int64_t length = build_known_int(b, build_dim(b, x, (int)op_int(op, "axis", 0)),
                                     "the length of a running product");
    x = op_bool(op, "exclusive", false) ? shift_in_ones(b, op, x, 1) : x;
    for (int64_t distance = 1; distance < length; distance *= 2) {
        x = build_mul(b, x, shift_in_ones(b, op, x, distance));
    }
    return x;
}

static Value *raise_cumulate(Builder *b, const Op *op) {
    if (op_reduction(op) == REDUCE_PRODUCT) {
        return running_product(b, op);
    }
    if (op_reduction(op) != REDUCE_SUM) {
        build_fail(b, RN_UNSUPPORTED, "LiteRT has no running total of this kind");
    }
    return lite_value(b, "tfl.cumsum", VALUES(op_operand(op, 0), axis_of(b, op)), op->attrs,
                      result_type(op));
}

static Value *raise_segment_reduce(Builder *b, const Op *op) {
    static const char *const builtins[] = {
        [REDUCE_SUM] = "tfl.unsorted_segment_sum",
        [REDUCE_PRODUCT] = "tfl.unsorted_segment_prod",
        [REDUCE_MIN] = "tfl.unsorted_segment_min",
        [REDUCE_MAX] = "tfl.unsorted_segment_max",
    };
    if (op_reduction(op) > REDUCE_MAX) {
        build_fail(b, RN_UNSUPPORTED, "LiteRT has no such reduction of segments");
    }
    Values operands = VALUES(op_operand(op, 0), build_cast(b, op_operand(op, 1), DT_I32),
                             build_cast(b, op_operand(op, 2), DT_I32));
    return lite_value(b, builtins[op_reduction(op)], operands, NO_ATTRS, result_type(op));
}

static Value *raise_softmax(Builder *b, const Op *op) {
    return lite_value(b, op_bool(op, "log", false) ? "tfl.log_softmax" : "tfl.softmax",
                      op_operands(op, 0), ATTRS({"beta", attr_float(b->arena, 1)}),
                      result_type(op));
}

static Values raise_top_k(Builder *b, Op *op) {
    const Type *types[] = {op_result(op, 0)->type, op_result(op, 1)->type};
    Values operands = VALUES(op_operand(op, 0), build_cast(b, op_operand(op, 1), DT_I32));
    return op_results(lite_op(b, "tfl.topk_v2", operands, NO_ATTRS, types, 2));
}

const Raising reduction_raisings[] = {
    {"rn.reduce", raise_reduce},       {"rn.arg_reduce", raise_arg_reduce},
    {"rn.cumulate", raise_cumulate},   {"rn.segment_reduce", raise_segment_reduce},
    {"rn.softmax", raise_softmax},     {"rn.norm", decompose_norm},
    {"rn.top_k", .many = raise_top_k}, {0},
};
