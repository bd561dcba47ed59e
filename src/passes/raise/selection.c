// Raising the ops whose results are picked by value.
#include "passes/raise/raise.h"

static Value *raise_where(Builder *b, const Op *op) {
    if (value_rank(op_operand(op, 0)) == 0) {
        Value *found = build_like(b, op, VALUES(build_expand(b, op_operand(op, 0), 0))).at[0];
        return build_slice_axis(b, found, 1, build_size(b, 0), build_size(b, 0));
    }
    return lite_value(b, "tfl.where", op_operands(op, 0), NO_ATTRS, result_type(op));
}

static Values raise_unique(Builder *b, Op *op) {
    Value *x = op_operand(op, 0);
    if (value_rank(x) != 1) {
        build_fail(b, RN_UNSUPPORTED, "LiteRT's unique takes only a vector");
    }
    const Type *types[] = {op_result(op, 0)->type, op_result(op, 1)->type};
    DType dtype = types[1]->dtype;
    Op *unique = lite_op(b, "tfl.unique", VALUES(x),
                         ATTRS({"idx_out_type", attr_dtype(b->arena, dtype)}), types, 2);
    Value **results = NEW_ARRAY(b->arena, Value *, 3);
    results[0] = op_result(unique, 0);
    results[1] = op_result(unique, 1);
    Value *ones = build_broadcast(b, build_scalar(b, DT_I32, 1), build_dims(b, x));
    Value *counts =
        build_segment_reduce(b, REDUCE_SUM, ones, results[1], build_dim(b, results[0], 0));
    results[2] = build_cast(b, counts, dtype);
    return (Values){results, 3};
}

// A binary search, unrolled: each round adds one bit to the count of those that come before.
static Value *raise_search(Builder *b, const Op *op) {
    Value *sorted = op_operand(op, 0), *values = op_operand(op, 1);
    int64_t width = build_known_int(b, build_dim(b, sorted, 1), "the length of a sorted sequence");
    Value *before = build_broadcast(b, build_zero(b, DT_I32), build_dims(b, values));
    for (int64_t step = width ? INT64_C(1) << (63 - __builtin_clzll(width)) : 0; step; step /= 2) {
        Value *more = build_min(b, build_add(b, before, build_scalar(b, DT_I32, (double)step)),
                                build_scalar(b, DT_I32, (double)width));
        Value *last = build_gather(b, sorted, build_sub(b, more, build_scalar(b, DT_I32, 1)), 1, 1);
        before = op_bool(op, "upper", false)
                     ? build_select(b, build_less(b, values, last), before, more)
                     : build_select(b, build_less(b, last, values), more, before);
    }
    return build_cast(b, before, result_type(op)->dtype);
}

const Raising selection_raisings[] = {
    {"rn.search_sorted", raise_search},
    {"rn.where", raise_where},
    {"rn.unique", .many = raise_unique},
    {0},
};
