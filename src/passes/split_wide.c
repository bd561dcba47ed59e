// Spells float64 softmax and layer norm in elementwise ops and reductions, which have kernels.
#include "ops/build.h"
#include "passes/pass.h"

static Value *reduce_rows(Builder *b, Reduction kind, Value *x) {
    return build_reduce(b, kind, x, 1u << (value_rank(x) - 1), true);
}

static Value *split_softmax(Builder *b, const Op *op, Value *x) {
    x = build_sub(b, x, reduce_rows(b, REDUCE_MAX, x));
    Value *powers = build_unary(b, SCALAR_EXP, x), *sum = reduce_rows(b, REDUCE_SUM, powers);
    return op_bool(op, "log", false) ? build_sub(b, x, build_unary(b, SCALAR_LOG, sum))
                                     : build_div(b, powers, sum);
}

static Value *split_norm(Builder *b, const Op *op, Value *x) {
    x = build_sub(b, x, reduce_rows(b, REDUCE_MEAN, x));
    Value *variance = build_add(b, reduce_rows(b, REDUCE_MEAN, build_mul(b, x, x)),
                                build_scalar_like(b, x, op_float(op, "epsilon", 0)));
    x = build_div(b, x, build_unary(b, SCALAR_SQRT, variance));
    return build_add(b, build_mul(b, x, op_operand(op, 1)), op_operand(op, 2));
}

static Status split_op(Op *op, void *context) {
    (void)context;
    OpCode code = op_code(op);
    if ((code == OP_SOFTMAX || code == OP_NORM) && value_dtype(op_operand(op, 0)) == DT_F64) {
        Builder b = builder_before(op);
        op_replace(
            op, VALUES((code == OP_NORM ? split_norm : split_softmax)(&b, op, op_operand(op, 0))));
    }
    return OK;
}

static Status split_wide(PassContext *context, Op *function) {
    return op_walk(function, split_op, context);
}

const Pass split_wide_pass = {"split-wide", "spell float64 softmax and layer norm in simpler ops",
                              .on_function = split_wide};
