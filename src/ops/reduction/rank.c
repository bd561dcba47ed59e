// `rn.arg_reduce` and `rn.top_k`: where the extremes are.
#include "base/checked.h"
#include "ops/elementwise/scalar.h"
#include "ops/reduction/reduction.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

// An integer that orders as the element does. NaN is the largest.
static int64_t order_key(const Tensor *x, int64_t at) {
    int64_t key;
    if (!dtype_is_float(x->dtype)) {
        scalar_cast(x->dtype, (char *)x->data + at * dtype_size(x->dtype), DT_I64, &key, 1);
        return x->dtype == DT_U64 ? key ^ INT64_MIN : key;
    }
    double value = element_get(x->dtype, x->data, at), magnitude = fabs(value);
    memcpy(&key, &magnitude, sizeof key);
    return isnan(value) ? INT64_MAX : value < 0 ? -key : key;
}

static Status infer_arg_reduce(Inference *in) {
    const Shape *x = &in->operands[0]->shape;
    int axis;
    TRY(require_reduction(in, KIND(MIN) | KIND(MAX)));
    TRY(infer_axis(in, x->rank, &axis));
    REQUIRE(x->dims[axis] != 0, RN_INVALID_ARGUMENT, "axis %d of %s is empty", axis,
            describe(DT_NONE, x).text);
    Type *result = &in->results[0];
    *result = (Type){TYPE_TENSOR, op_dtype(in->op, "dtype", DT_I64)};
    REQUIRE(dtype_is_integer(result->dtype), RN_INVALID_ARGUMENT, "an index cannot be %s",
            dtype_name(result->dtype));
    shape_append(&result->shape, x, 0, axis);
    shape_append(&result->shape, x, axis + 1, x->rank);
    return OK;
}

// As in TensorFlow, NaN never wins, and nor does an infinity beyond the finite start.
static Status eval_arg_reduce(Evaluation *e) {
    const Tensor *x = &e->operands[0], *out = &e->results[0];
    Reduction kind = op_reduction(e->op);
    Split split = shape_split(&x->shape, (int)op_int(e->op, "axis", 0));
    bool real = dtype_is_float(x->dtype);
    int64_t start;
    reduction_fill(kind, x->dtype, true, &start, 1);
    for (int64_t line = 0, lines = tensor_count(out); line < lines; line++) {
        int64_t first = line / split.inner * split.size * split.inner + line % split.inner;
        int64_t best = order_key(&(Tensor){x->dtype, .data = &start}, 0), index = 0;
        for (int64_t i = 0; i < split.size; i++) {
            int64_t key = order_key(x, first + i * split.inner);
            if (!(real && key == INT64_MAX) && (kind == REDUCE_MAX ? key > best : key < best)) {
                best = key;
                index = i;
            }
        }
        element_set_int(out->dtype, out->data, line, index);
    }
    return OK;
}

static bool bind_arg_reduce(Binder *binder) {
    const Type *x = binder->types->operands[0];
    if (!dtype_is_number(x->dtype)) {
        return false;
    }
    AxisParams params = {op_reduction(binder->op), x->dtype,
                         .result_type = binder->types->results[0].dtype};
    Ref from = bind_dense(binder, 0)->ref;
    bind_axis_step(binder, KERNEL_arg_reduce, params,
                   shape_split(&x->shape, (int)op_int(binder->op, "axis", 0)), from,
                   bind_result(binder, 0)->ref);
    return true;
}

static const OpDef arg_reduce_op = {
    .name = "rn.arg_reduce",
    .operands = 1,
    .results = 1,
    .infer = infer_arg_reduce,
    .eval = eval_arg_reduce,
    .cost = cost_per_element,
    .bind = bind_arg_reduce,
};

static Status infer_top_k(Inference *in) {
    const Type *x = in->operands[0];
    Shape shape = x->shape, k;
    REQUIRE(shape.rank > 0 && dtype_is_plain(x->dtype) && !dtype_is_complex(x->dtype),
            RN_INVALID_ARGUMENT, "cannot rank %s", describe_type(x).text);
    TRY(infer_sizes(in, 1, 1, &k));
    Size size = shape.dims[shape.rank - 1];
    REQUIRE(size < 0 || k.dims[0] <= size, RN_INVALID_ARGUMENT,
            "cannot take the top %" PRId64 " of %" PRId64 " elements", k.dims[0], size);
    shape.dims[shape.rank - 1] = k.dims[0];
    in->results[1] = (Type){TYPE_TENSOR, DT_I32, shape};
    return infer_moved(in, &shape, -1);
}

typedef struct Ranked {
    int64_t key, index;
} Ranked;

static int compare_ranked(const void *first, const void *second) {
    const Ranked *x = first, *y = second;
    return x->key != y->key ? (x->key > y->key ? -1 : 1)
                            : (x->index > y->index) - (x->index < y->index);
}

static Status eval_top_k(Evaluation *e) {
    const Tensor *x = &e->operands[0], *values = &e->results[0];
    if (tensor_count(values) == 0) {
        return OK;
    }
    Split split = shape_split(&x->shape, x->shape.rank - 1);
    int64_t k = values->shape.dims[x->shape.rank - 1];
    size_t size = dtype_size(x->dtype);
    Ranked *ranked = NEW_ARRAY(e->scratch, Ranked, split.size);
    for (int64_t row = 0; row < split.outer; row++) {
        for (int64_t i = 0; i < split.size; i++) {
            ranked[i] = (Ranked){order_key(x, row * split.size + i), i};
        }
        qsort(ranked, split.size, sizeof *ranked, compare_ranked);
        for (int64_t i = 0; i < k; i++) {
            memcpy((char *)values->data + (row * k + i) * size,
                   (const char *)x->data + (row * split.size + ranked[i].index) * size, size);
            ((int32_t *)e->results[1].data)[row * k + i] = (int32_t)ranked[i].index;
        }
    }
    return OK;
}

static bool bind_top_k(Binder *binder) {
    if (!dtype_is_number(binder->types->operands[0]->dtype)) {
        return false;
    }
    const View *x = bind_dense(binder, 0), *values = bind_result(binder, 0),
               *indices = bind_result(binder, 1);
    Split split = shape_split(&x->shape, x->shape.rank - 1);
    int64_t k = values->shape.dims[x->shape.rank - 1];
    // One cut of a whole row costs less than a few cuts, with the branches between them.
    TopParams params = {x->dtype, split.size, k, split.size <= 12 * k ? split.size : 3 * k};
    bind_step(
        binder,
        &(StepSpec){KERNEL_top_k, STEP_PARAMS(params),
                    STEP_BUFFERS(x->ref, values->ref, indices->ref), .tasks = split.outer,
                    .scratch_bytes = (size_t)params.capacity * 4 * sizeof(int64_t) + TOP_SLACK,
                    .cycles = (double)split.outer * (double)(split.size + 100 * k)});
    return true;
}

static const OpDef top_k_op = {
    .name = "rn.top_k",
    .flags = OP_SIZED,
    .operands = 2,
    .results = 2,
    .first_size = 1,
    .infer = infer_top_k,
    .eval = eval_top_k,
    .cost = cost_per_element,
    .bind = bind_top_k,
};

const OpDef *const rank_ops[] = {&arg_reduce_op, &top_k_op, NULL};

Value *build_arg_reduce(Builder *b, Reduction kind, Value *x, int axis, DType dtype) {
    return build_value(b, &arg_reduce_op, VALUES(x),
                       ATTRS({"kind", reduction_attr(b, kind)},
                             {"axis", attr_int(b->arena, build_axis(b, axis, value_rank(x)))},
                             {"dtype", attr_dtype(b->arena, dtype)}));
}

Values build_top_k(Builder *b, Value *x, Value *k) {
    return build_op(b, &top_k_op, VALUES(x, k), NO_ATTRS, 2);
}
