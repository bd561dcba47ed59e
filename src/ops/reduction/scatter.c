// `rn.scatter` and `rn.segment_reduce`: slices combined, in order, into the places that indices
// name.
#include "ops/reduction/reduction.h"

static Status infer_scatter(Inference *in) {
    const Type *x = in->operands[0], *updates = in->operands[2];
    Shape shape;
    TRY(require_reduction(in, BASIC_KINDS | KIND(REPLACE)));
    TRY(require_same_dtype(x, updates));
    TRY(infer_picked(x, in->operands[1], &shape));
    REQUIRE(shape_compatible(&shape, &updates->shape), RN_INVALID_ARGUMENT,
            "the updates must have shape %s, not %s", describe(DT_NONE, &shape).text,
            describe(DT_NONE, &updates->shape).text);
    in->results[0] = *x;
    return OK;
}

static Status eval_scatter(Evaluation *e) {
    const Tensor *indices = &e->operands[1], *updates = &e->operands[2], *out = &e->results[0];
    Reduction kind = op_reduction(e->op);
    int64_t rows = shape_product(&indices->shape, 0, indices->shape.rank - 1);
    int64_t width = rows > 0 ? tensor_count(updates) / rows : 0;
    size_t bytes = width * dtype_size(out->dtype);
    memcpy(out->data, e->operands[0].data, tensor_bytes(out));
    for (int64_t row = 0; width && row < rows; row++) {
        int64_t slice;
        TRY(locate_slice(out, indices, row, &slice));
        char *place = (char *)out->data + slice * bytes;
        reduction_combine(kind, out->dtype, place, (char *)updates->data + row * bytes, place,
                          width);
    }
    return OK;
}

static void bind_updates(Binder *binder, const View *out, int depth, int updates_operand) {
    if (shape_count(&binder->types->operands[updates_operand]->shape) == 0) {
        return;
    }
    Ref indices;
    IndexParams params = bind_indices(binder, &out->shape, 0, depth, &indices);
    params.kind = op_reduction(binder->op);
    params.type = out->dtype;
    params.drops_negative = op_code(binder->op) == OP_SEGMENT_REDUCE;
    Ref updates = bind_dense(binder, updates_operand)->ref;
    bind_step(binder, &(StepSpec){KERNEL_scatter, STEP_PARAMS(params),
                                  STEP_BUFFERS(out->ref, indices, updates), .tasks = 1,
                                  .cycles = params.picks * (8 + params.width / 4.0)});
}

static bool bind_scatter(Binder *binder) {
    const Shape *indices = &binder->types->operands[1]->shape;
    if (op_reduction(binder->op) != REDUCE_REPLACE &&
        !dtype_is_number(binder->types->results[0].dtype)) {
        return false;
    }
    bind_updates(binder, bind_updated(binder), (int)indices->dims[indices->rank - 1], 2);
    return true;
}

static const OpDef scatter_op = {
    .name = "rn.scatter",
    .operands = 3,
    .results = 1,
    .infer = infer_scatter,
    .eval = eval_scatter,
    .bind = bind_scatter,
};

static Status infer_segment_reduce(Inference *in) {
    const Type *x = in->operands[0], *ids = in->operands[1];
    TRY(require_reduction(in, BASIC_KINDS));
    TRY(require_indices(ids));
    Shape leading = x->shape, shape;
    leading.rank = ids->shape.rank;
    REQUIRE(leading.rank <= x->shape.rank && shape_compatible(&leading, &ids->shape),
            RN_INVALID_ARGUMENT, "the shape of the segment ids, %s, must begin that of %s",
            describe(DT_NONE, &ids->shape).text, describe_type(x).text);
    TRY(infer_sizes(in, 2, 1, &shape));
    shape_append(&shape, &x->shape, leading.rank, x->shape.rank);
    return infer_moved(in, &shape, -1);
}

static Status eval_segment_reduce(Evaluation *e) {
    const Tensor *x = &e->operands[0], *ids = &e->operands[1], *out = &e->results[0];
    Reduction kind = op_reduction(e->op);
    Split split = shape_split(&out->shape, 0);
    size_t bytes = split.inner * dtype_size(out->dtype);
    reduction_fill(kind, out->dtype, true, out->data, tensor_count(out));
    for (int64_t row = 0, rows = tensor_count(ids); row < rows; row++) {
        int64_t id = tensor_index(ids, row);
        if (id >= 0) {
            TRY(require_in_range(id, split.size));
            char *place = (char *)out->data + id * bytes;
            reduction_combine(kind, out->dtype, place, (char *)x->data + row * bytes, place,
                              split.inner);
        }
    }
    return OK;
}

static bool bind_segment_reduce(Binder *binder) {
    DType dtype = binder->types->results[0].dtype;
    if (!dtype_is_number(dtype)) {
        return false;
    }
    void *identity = arena_buffer(binder->arena, dtype_size(dtype));
    reduction_fill(op_reduction(binder->op), dtype, true, identity, 1);
    const View *out = bind_result(binder, 0);
    Ref start = bind_constant(binder, (Packed){identity, dtype_size(dtype), dtype_size(dtype)});
    bind_copy(binder, &(View){dtype, out->shape, {0}, start}, out);
    bind_updates(binder, out, 1, 0);
    return true;
}

static const OpDef segment_reduce_op = {
    .name = "rn.segment_reduce",
    .flags = OP_SIZED,
    .operands = 3,
    .results = 1,
    .first_size = 2,
    .infer = infer_segment_reduce,
    .eval = eval_segment_reduce,
    .cost = cost_per_element,
    .bind = bind_segment_reduce,
};

const OpDef *const scatter_ops[] = {&scatter_op, &segment_reduce_op, NULL};

Value *build_scatter(Builder *b, Reduction kind, Value *x, Value *indices, Value *updates) {
    if (value_rank(indices) > 0 && !size_is_known(value_size(indices, -1))) {
        build_needs_shapes(b, "the last size of the indices must be known");
    }
    return build_value(b, &scatter_op, VALUES(x, indices, updates),
                       ATTRS({"kind", reduction_attr(b, kind)}));
}

Value *build_segment_reduce(Builder *b, Reduction kind, Value *x, Value *ids, Value *count) {
    return build_value(b, &segment_reduce_op, VALUES(x, ids, count),
                       ATTRS({"kind", reduction_attr(b, kind)}));
}
