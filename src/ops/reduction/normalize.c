// `rn.softmax` and `rn.norm`, which normalise each row along the last axis.
#include "ops/elementwise/scalar.h"
#include "ops/reduction/reduction.h"

#include <math.h>

static Status infer_rows(Inference *in) {
    const Type *x = in->operands[0];
    REQUIRE(dtype_is_float(x->dtype) && x->shape.rank > 0, RN_INVALID_ARGUMENT,
            "needs rows of floats, not %s", describe_type(x).text);
    in->results[0] = *x;
    return OK;
}

// Calls `normalize` on each row of operand 0, in double precision.
static Status eval_rows(Evaluation *e, void (*normalize)(Evaluation *, double *, int64_t)) {
    const Tensor *x = &e->operands[0];
    int64_t count = tensor_count(x), width = count ? x->shape.dims[x->shape.rank - 1] : 0;
    double *row = NEW_ARRAY(e->scratch, double, width);
    for (int64_t at = 0; at < count; at += width) {
        size_t offset = at * dtype_size(x->dtype);
        scalar_cast(x->dtype, (const char *)x->data + offset, DT_F64, row, width);
        normalize(e, row, width);
        scalar_cast(DT_F64, row, x->dtype, (char *)e->results[0].data + offset, width);
    }
    return OK;
}

static double normalize_cost(const Inference *in) {
    return 5 * cost_per_element(in);
}

static void softmax_row(Evaluation *e, double *row, int64_t width) {
    bool logarithm = op_bool(e->op, "log", false);
    double largest = -INFINITY, sum = 0;
    for (int64_t i = 0; i < width; i++) {
        largest = fmax(largest, row[i]);
    }
    for (int64_t i = 0; i < width; i++) {
        row[i] -= largest;
        sum += exp(row[i]);
    }
    for (int64_t i = 0; i < width; i++) {
        row[i] = logarithm ? row[i] - log(sum) : exp(row[i]) / sum;
    }
}

static Status eval_softmax(Evaluation *e) {
    return eval_rows(e, softmax_row);
}

// `terms` are the kernel's buffers after x and the result.
static void bind_row_step(Binder *binder, KernelId kernel, const Ref terms[2]) {
    const View *x = bind_rows(binder, 0), *out = bind_result_over(binder, 0, 0);
    out = out ? out : bind_result(binder, 0);
    Split split = shape_split(&x->shape, x->shape.rank - 1);
    RowParams params = {split.outer / NORMALIZE_ROWS,
                        split.size,
                        view_row_stride(x),
                        view_row_stride(out),
                        op_bool(binder->op, "log", false),
                        (float)op_float(binder->op, "epsilon", 0)};
    double vectors = (double)split.size / binder->machine->lanes + 4;
    bind_step(
        binder,
        &(StepSpec){kernel, STEP_PARAMS(params), STEP_BUFFERS(x->ref, out->ref, terms[0], terms[1]),
                    .tasks = params.groups + split.outer % NORMALIZE_ROWS,
                    .cycles = (double)split.outer * vectors * (kernel == KERNEL_norm ? 4 : 8)});
}

static bool bind_softmax(Binder *binder) {
    if (binder->types->results[0].dtype != DT_F32) {
        return false;
    }
    bind_row_step(binder, KERNEL_softmax, (Ref[2]){{0}});
    return true;
}

static const OpDef softmax_op = {
    .name = "rn.softmax",
    .flags = OP_WRITES_ROWS,
    .operands = 1,
    .results = 1,
    .infer = infer_rows,
    .eval = eval_softmax,
    .cost = normalize_cost,
    .bind = bind_softmax,
};

static Status infer_norm(Inference *in) {
    TRY(infer_rows(in));
    const Type *x = in->operands[0];
    for (int i = 1; i < 3; i++) {
        const Type *term = in->operands[i];
        TRY(require_same_dtype(x, term));
        REQUIRE(term->shape.rank == 0 ||
                    (term->shape.rank == 1 &&
                     !size_differs(term->shape.dims[0], x->shape.dims[x->shape.rank - 1])),
                RN_INVALID_ARGUMENT, "a scale or offset of %s does not suit %s",
                describe_type(term).text, describe_type(x).text);
    }
    return OK;
}

static double channel_value(const Tensor *term, int64_t channel) {
    return element_get(term->dtype, term->data, term->shape.rank ? channel : 0);
}

static void norm_row(Evaluation *e, double *row, int64_t width) {
    double sum = 0, squares = 0;
    for (int64_t i = 0; i < width; i++) {
        sum += row[i];
    }
    for (int64_t i = 0; i < width; i++) {
        row[i] -= sum / (double)width;
        squares += row[i] * row[i];
    }
    double deviation = sqrt(squares / (double)width + op_float(e->op, "epsilon", 0));
    for (int64_t i = 0; i < width; i++) {
        row[i] = row[i] / deviation * channel_value(&e->operands[1], i) +
                 channel_value(&e->operands[2], i);
    }
}

static Status eval_norm(Evaluation *e) {
    return eval_rows(e, norm_row);
}

// A scale or offset with one element for each channel.
static Ref bind_channels(Binder *binder, int operand, int64_t width) {
    View term = view_broadcast(bind_view(binder, operand), &SHAPE(width));
    if (view_is_dense(&term)) {
        return term.ref;
    }
    View spread = view_dense(DT_F32, &term.shape, bind_temporary(binder, width * sizeof(float)));
    bind_copy(binder, &term, &spread);
    return spread.ref;
}

static bool bind_norm(Binder *binder) {
    const Type *x = binder->types->operands[0];
    if (x->dtype != DT_F32) {
        return false;
    }
    int64_t width = x->shape.dims[x->shape.rank - 1];
    bind_row_step(binder, KERNEL_norm,
                  (Ref[2]){bind_channels(binder, 1, width), bind_channels(binder, 2, width)});
    return true;
}

static const OpDef norm_op = {
    .name = "rn.norm",
    .flags = OP_WRITES_ROWS,
    .operands = 3,
    .results = 1,
    .infer = infer_norm,
    .eval = eval_norm,
    .cost = normalize_cost,
    .bind = bind_norm,
};

const OpDef *const normalize_ops[] = {&softmax_op, &norm_op, NULL};

Value *build_softmax(Builder *b, Value *x, bool log) {
    return build_value(b, &softmax_op, VALUES(x), ATTRS({"log", attr_bool(log)}));
}

Value *build_norm(Builder *b, Value *x, Value *scale, Value *offset, double epsilon) {
    return build_value(b, &norm_op, VALUES(x, scale, offset),
                       ATTRS({"epsilon", attr_float(b->arena, epsilon)}));
}
