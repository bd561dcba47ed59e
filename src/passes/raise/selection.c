// Raising the ops whose sizes depend on data.
#include "passes/raise/raise.h"

static Value *raise_where(Builder *b, const Op *op) {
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

const Raising selection_raisings[] = {
    {"rn.where", raise_where},
    {"rn.unique", .many = raise_unique},
    {0},
};
