// qpool and qreduce: sums, means, maxima and products of quantised values.
#include "ops/quantized/conv.h"

#include <math.h>

static const char *const pool_kinds[] = {"max", "mean", NULL};
static const char *const reductions[] = {"sum", "product", "min", "max", "mean", NULL};

// ---- Pools ----

static Status infer_qpool(Inference *in) {
    TRY(infer_narrow_operand(in, 4));
    Window window = op_window(in->op);
    Ints taps = op_ints(in->op, "taps");
    op_choice(in->op, "kind", pool_kinds, POOL_MAX);
    attrs_range(in->op->attrs);
    REQUIRE(taps.count == 2 && window.dilations[0] == 1 && window.dilations[1] == 1 &&
                attrs_type(in->op->attrs, "type")->dtype == in->operands[0]->dtype,
            RN_INVALID_MODEL, "its window or its type is wrong");
    Shape shape = in->operands[0]->shape;
    for (int axis = 0; axis < 2; axis++) {
        TRY(window_output(in->symbols, &window, axis, shape.dims[1 + axis], taps.at[axis],
                          &shape.dims[1 + axis]));
    }
    infer_typed(in, shape);
    return OK;
}

static IntegerPoolParams pool_params(const Op *op, const Shape *x, const Shape *result) {
    Window window = op_window(op);
    WindowGeometry geometry = window_geometry(&window, x, result, op_ints(op, "taps").at);
    IntegerPoolParams params = {
        integer_axis(&geometry, 1), integer_axis(&geometry, 2), (int32_t)x->dims[3],
        op_choice(op, "kind", pool_kinds, POOL_MAX) == POOL_MAX, attrs_range(op->attrs)};
    params.range.zero = 0;
    return params;
}

static Bounds covered(const IntegerAxis *axis, int64_t position) {
    int64_t start = position * axis->stride - axis->pad;
    return (Bounds){fixed_clamp(start, 0, axis->input),
                    fixed_clamp(start + axis->taps, 0, axis->input)};
}

static Status eval_qpool(Evaluation *e) {
    IntegerPoolParams p = pool_params(e->op, &e->operands[0].shape, &e->results[0].shape);
    for (int64_t i = 0, count = tensor_count(&e->results[0]); i < count; i++) {
        int64_t pixel = i / p.channels;
        int64_t image = pixel / p.x.output / p.y.output;
        TRY(i % p.channels == 0 ? e->poll(e) : OK);
        Bounds rows = covered(&p.y, pixel / p.x.output % p.y.output);
        Bounds columns = covered(&p.x, pixel % p.x.output);
        int64_t size = int_max((int64_t)(rows.max - rows.min) * (columns.max - columns.min), 1);
        int64_t sum = 0;
        int64_t best = INT32_MIN;
        for (int64_t y = rows.min; y < rows.max; y++) {
            for (int64_t x = columns.min; x < columns.max; x++) {
                int32_t value = stored_at(&e->operands[0],
                                          ((image * p.y.input + y) * p.x.input + x) * p.channels +
                                              i % p.channels);
                sum += value;
                best = int_max(best, value);
            }
        }
        store_at(
            &e->results[0], i,
            range_apply(&p.range, p.is_max ? best : (sum + (sum > 0 ? size : -size) / 2) / size));
    }
    return OK;
}

static bool bind_qpool(Binder *binder) {
    const View *x = bind_dense(binder, 0);
    const View *out = bind_result(binder, 0);
    IntegerPoolParams params = pool_params(binder->op, &x->shape, &out->shape);
    bind_step(binder,
              &(StepSpec){KERNEL_integer_pool, STEP_PARAMS(params), STEP_BUFFERS(x->ref, out->ref),
                          .tasks = out->shape.dims[0] * out->shape.dims[1],
                          .cycles = 0.1 * (double)shape_count(&out->shape) * params.y.taps *
                                    params.x.taps});
    return true;
}

// ---- Reductions ----

static Reduction reduce_kind(const Op *op) {
    return (Reduction)op_choice(op, "kind", reductions, REDUCE_SUM);
}

static IntegerSumParams sum_params(const Op *op, const Shape *x) {
    Affine from = type_affine(attrs_type(op->attrs, "operand_type"));
    double to = type_affine(attrs_type(op->attrs, "type")).scale;
    int64_t length = int_max(x->dims[1], 1);
    Multiplier by = multiplier_of(
        from.scale / (reduce_kind(op) == REDUCE_PRODUCT ? pow(to, 1.0 / (double)length) : to));
    if (reduce_kind(op) == REDUCE_MEAN) {
        int shift =
            integer_min(integer_min(63 - __builtin_clzll((uint64_t)length), 32), 31 + by.shift);
        by = (Multiplier){(int32_t)(((int64_t)by.value << shift) / length), by.shift - shift};
    }
    IntegerSumParams params = {(int32_t)x->dims[1], (int32_t)x->dims[2],
                               (int32_t)(-from.zero * x->dims[1]), by, attrs_range(op->attrs)};
    // The reference kernels have no working sum, so it is rounded as LiteRT's default kernel does.
    if (reduce_kind(op) == REDUCE_SUM) {
        params.scale = from.scale / (float)to;
        params.offset = (float)-from.zero * params.scale * (float)x->dims[1];
    }
    return params;
}

static Status infer_qreduce(Inference *in) {
    TRY(infer_narrow_operand(in, 3));
    const Shape *x = &in->operands[0]->shape;
    infer_typed(in, SHAPE(x->dims[0], x->dims[2]));
    REQUIRE(in->results[0].dtype == in->operands[0]->dtype && reduce_kind(in->op) != REDUCE_MIN &&
                reduce_kind(in->op) != REDUCE_MAX,
            RN_INVALID_MODEL, "its kind or its type is wrong");
    sum_params(in->op, &SHAPE(1, int_max(x->dims[1], 1), 1));
    return OK;
}

static Status eval_qreduce(Evaluation *e) {
    IntegerSumParams p = sum_params(e->op, &e->operands[0].shape);
    int32_t zero = type_affine(attrs_type(e->op->attrs, "operand_type")).zero;
    bool is_product = reduce_kind(e->op) == REDUCE_PRODUCT;
    Multiplier narrow = {p.multiplier.value, integer_min(p.multiplier.shift, 14)};
    for (int64_t i = 0, count = tensor_count(&e->results[0]); i < count; i++) {
        int64_t total = 0;
        for (int64_t k = 0; k < p.length; k++) {
            int64_t value =
                stored_at(&e->operands[0], (i / p.inner * p.length + k) * p.inner + i % p.inner) -
                zero;
            total = is_product && k > 0 ? fixed_rescale_long(total * value, narrow) : total + value;
        }
        float real = (float)(int32_t)(total - p.start) * p.scale + p.offset;
        int32_t steps = is_product ? fixed_rescale_long(total, narrow)
                                   : fixed_rescale((int32_t)total, p.multiplier);
        store_at(&e->results[0], i,
                 range_apply(&p.range, p.scale != 0 ? round_steps(real) : steps));
    }
    return OK;
}

static bool bind_qreduce(Binder *binder) {
    if (reduce_kind(binder->op) == REDUCE_PRODUCT) {
        return false;
    }
    const View *x = bind_dense(binder, 0);
    IntegerSumParams params = sum_params(binder->op, &x->shape);
    bind_step(binder,
              &(StepSpec){KERNEL_integer_sum, STEP_PARAMS(params),
                          STEP_BUFFERS(x->ref, bind_result(binder, 0)->ref),
                          .tasks = x->shape.dims[0] * divide_up(params.inner, INTEGER_SUM_RUN),
                          .cycles = 0.1 * (double)shape_count(&x->shape)});
    return true;
}

static const OpDef qpool_op = {"rn.qpool",           .operands = 1,      .results = 1,
                               .infer = infer_qpool, .eval = eval_qpool, .bind = bind_qpool};
static const OpDef qreduce_op = {"rn.qreduce",         .operands = 1,
                                 .results = 1,         .infer = infer_qreduce,
                                 .eval = eval_qreduce, .bind = bind_qreduce};

const OpDef *const quantized_pool_ops[] = {&qpool_op, &qreduce_op, NULL};

Value *build_qpool(Builder *b, PoolKind kind, Value *x, const int64_t *taps, const Window *window,
                   Bounds bounds) {
    Arena *arena = b->arena;
    return build_value(b, &qpool_op, VALUES(x),
                       window_attrs(arena, window, 2,
                                    ATTRS({"kind", attr_text(arena, pool_kinds[kind])},
                                          {"taps", attr_ints(arena, taps, 2)},
                                          {"type", attr_element(arena, x->type)},
                                          {"min", attr_int(arena, bounds.min)},
                                          {"max", attr_int(arena, bounds.max)})));
}

Value *build_qreduce(Builder *b, Reduction kind, Value *x, Axes axes, bool keep_dims,
                     const Type *type) {
    int rank = value_rank(x);
    int first = axes ? __builtin_ctz(axes) : 0;
    int count = __builtin_popcount(axes);
    Dims dims = build_dims(b, x);
    Dims kept = NO_DIMS;
    Ints order = {rank};
    for (int axis = 0, reduced = 0; axis < rank; axis++) {
        bool goes = axes >> axis & 1;
        order.at[goes ? first + reduced++ : axis < first ? axis : axis + count - reduced] = axis;
        if (!goes || keep_dims) {
            dims_push(&kept, goes ? build_size(b, 1) : dims.at[axis]);
        }
    }
    const Attr *operand_type = attr_element(b->arena, x->type);
    x = build_transpose(b, x, order);
    dims = build_dims(b, x);
    x = build_reshape(b, x,
                      DIMS(build_dims_product(b, dims, 0, first),
                           build_dims_product(b, dims, first, first + count),
                           build_dims_product(b, dims, first + count, rank)));
    x = build_value(b, &qreduce_op, VALUES(x),
                    ATTRS({"kind", attr_text(b->arena, reductions[kind])},
                          {"operand_type", operand_type}, {"type", attr_element(b->arena, type)}));
    return build_reshape(b, x, kept);
}
