// Spells float64 softmax and layer norm in elementwise ops and reductions, which have kernels.
#include "passes/pass.h"
#include "passes/simplify/decompose.h"

static Value *reduce_rows(Builder *b, Reduction kind, Value *x) {
    return build_reduce(b, kind, x, 1u << (value_rank(x) - 1), true);
}

static Value *split_softmax(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    x = build_sub(b, x, reduce_rows(b, REDUCE_MAX, x));
    Value *powers = build_unary(b, SCALAR_EXP, x), *sum = reduce_rows(b, REDUCE_SUM, powers);
    return op_bool(op, "log", false) ? build_sub(b, x, build_unary(b, SCALAR_LOG, sum))
                                     : build_div(b, powers, sum);
}

static Status split_op(Op *op, void *context) {
    (void)context;
    OpCode code = op_code(op);
    if ((code == OP_SOFTMAX || code == OP_NORM) && value_dtype(op_operand(op, 0)) == DT_F64) {
        Builder b = builder_before(op);
        op_replace(op, VALUES((code == OP_NORM ? decompose_norm : split_softmax)(&b, op)));
    }
    return OK;
}

static Status split_wide(PassContext *context, Op *function) {
    return op_walk(function, split_op, context);
}

const Pass split_wide_pass = {"split-wide", "spell float64 softmax and layer norm in simpler ops",
                              .on_function = split_wide};
