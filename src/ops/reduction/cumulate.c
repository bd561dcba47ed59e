// `rn.cumulate`: running sums, products and extremes along an axis.
#include "ops/elementwise/scalar.h"
#include "ops/reduction/reduction.h"

static Status infer_cumulate(Inference *in) {
    int axis;
    in->results[0] = *in->operands[0];
    TRY(require_reduction(in, BASIC_KINDS | KIND(LOG_SUM_EXP)));
    return infer_axis(in, in->operands[0]->shape.rank, &axis);
}

static Status eval_cumulate(Evaluation *e) {
    const Tensor *out = &e->results[0];
    if (tensor_count(out) == 0) {
        return OK;
    }
    Tensor x = reduction_widen(e->scratch, &e->operands[0]);
    Reduction kind = op_reduction(e->op);
    bool exclusive = op_bool(e->op, "exclusive", false), reverse = op_bool(e->op, "reverse", false);
    Split split = shape_split(&x.shape, (int)op_int(e->op, "axis", 0));
    void *total = arena_buffer(e->scratch, split.inner * dtype_size(x.dtype));
    for (int64_t outer = 0; outer < split.outer; outer++) {
        reduction_fill(kind, x.dtype, false, total, split.inner);
        for (int64_t i = 0; i < split.size; i++) {
            int64_t at = (outer * split.size + (reverse ? split.size - 1 - i : i)) * split.inner;
            char *to = (char *)out->data + at * dtype_size(out->dtype);
            scalar_cast(x.dtype, total, out->dtype, to, exclusive ? split.inner : 0);
            reduction_combine(kind, x.dtype, total, (char *)x.data + at * dtype_size(x.dtype),
                              total, split.inner);
            scalar_cast(x.dtype, total, out->dtype, to, exclusive ? 0 : split.inner);
        }
    }
    return OK;
}

static bool bind_cumulate(Binder *binder) {
    const Op *op = binder->op;
    const Type *x = binder->types->operands[0];
    if (op_reduction(op) == REDUCE_LOG_SUM_EXP ? x->dtype != DT_F32 : !dtype_is_number(x->dtype)) {
        return false;
    }
    AxisParams params = {op_reduction(op), x->dtype, .exclusive = op_bool(op, "exclusive", false),
                         .reverse = op_bool(op, "reverse", false)};
    Ref from = bind_dense(binder, 0)->ref;
    bind_axis_step(binder, KERNEL_cumulate, params,
                   shape_split(&x->shape, (int)op_int(op, "axis", 0)), from,
                   bind_result(binder, 0)->ref);
    return true;
}

static const OpDef cumulate_op = {
    .name = "rn.cumulate",
    .operands = 1,
    .results = 1,
    .infer = infer_cumulate,
    .eval = eval_cumulate,
    .cost = cost_per_element,
    .bind = bind_cumulate,
};

const OpDef *const cumulate_ops[] = {&cumulate_op, NULL};

Value *build_cumulate(Builder *b, Reduction kind, Value *x, int axis, bool exclusive,
                      bool reverse) {
    return build_value(b, &cumulate_op, VALUES(x),
                       ATTRS({"kind", reduction_attr(b, kind)},
                             {"axis", attr_int(b->arena, build_axis(b, axis, value_rank(x)))},
                             {"exclusive", attr_bool(exclusive)}, {"reverse", attr_bool(reverse)}));
}
