// `rn.gather` and `rn.gather_nd`: slices picked by index.
#include "ops/movement/movement.h"

#include <inttypes.h>

static Status infer_gather(Inference *in) {
    const Type *x = in->operands[0], *indices = in->operands[1];
    int axis;
    TRY(require_indices(indices));
    TRY(infer_axis(in, x->shape.rank, &axis));
    int64_t batch = op_int(in->op, "batch_dims", 0);
    REQUIRE(batch >= 0 && batch <= axis && batch <= indices->shape.rank, RN_INVALID_ARGUMENT,
            "%" PRId64 " batch axes do not suit axis %d and indices of %s", batch, axis,
            describe_type(indices).text);
    Shape shape = SCALAR_SHAPE;
    shape_append(&shape, &x->shape, 0, axis);
    for (int i = 0; i < batch; i++) {
        REQUIRE(!size_differs(shape.dims[i], indices->shape.dims[i]), RN_INVALID_ARGUMENT,
                "the batch axes of %s and %s differ", describe_type(x).text,
                describe_type(indices).text);
        shape.dims[i] = size_join(shape.dims[i], indices->shape.dims[i]);
    }
    shape_append(&shape, &indices->shape, (int)batch, indices->shape.rank);
    shape_append(&shape, &x->shape, axis + 1, x->shape.rank);
    int scaled = type_quant_axis(x);
    return infer_moved(in, &shape,
                       scaled < axis    ? scaled
                       : scaled == axis ? -1
                                        : scaled + shape.rank - x->shape.rank);
}

static Status eval_gather(Evaluation *e) {
    const Tensor *x = &e->operands[0], *indices = &e->operands[1];
    if (tensor_count(&e->results[0]) == 0) {
        return OK;
    }
    int axis = (int)op_int(e->op, "axis", 0), batch = (int)op_int(e->op, "batch_dims", 0);
    Split split = shape_split(&x->shape, axis);
    int64_t lines = shape_product(&x->shape, batch, axis);
    int64_t picks = shape_product(&indices->shape, batch, indices->shape.rank);
    size_t bytes = split.inner * dtype_size(x->dtype);
    char *to = e->results[0].data;
    for (int64_t outer = 0; outer < split.outer; outer++) {
        for (int64_t pick = 0; pick < picks; pick++, to += bytes) {
            int64_t index = tensor_index(indices, outer / lines * picks + pick);
            TRY(require_in_range(index, split.size));
            memcpy(to, (const char *)x->data + (outer * split.size + index) * bytes, bytes);
        }
    }
    return OK;
}

// Slices that are rows may lie any distance apart, in the operand and in the result.
static void bind_picks(Binder *binder, IndexParams params, Ref indices) {
    const Shape *shape = &binder->types->operands[0]->shape;
    bool takes_rows = shape->rank > 0 && params.width == shape->dims[shape->rank - 1];
    const View *x = takes_rows ? bind_rows(binder, 0) : bind_dense(binder, 0),
               *out = bind_result(binder, 0);
    int64_t count = shape_count(&out->shape), bytes = count * params.element_size;
    View written = *out;
    params.slice_stride = takes_rows ? view_row_stride(x) : params.width;
    if (!view_is_dense(out) && params.width == out->shape.dims[out->shape.rank - 1]) {
        params.pick_stride = view_row_stride(out);
    } else if (!view_is_dense(out)) {
        written = view_dense(out->dtype, &out->shape, bind_temporary(binder, bytes));
    }
    int64_t slices = count / params.width;
    bind_step(binder, &(StepSpec){KERNEL_gather, STEP_PARAMS(params),
                                  STEP_BUFFERS(x->ref, indices, written.ref), .tasks = slices,
                                  .cycles = 4.0 * (double)slices + (double)bytes / 8});
    bind_copy(binder, &written, out);
}

static bool bind_gather(Binder *binder) {
    const Shape *x = &binder->types->operands[0]->shape;
    int axis = (int)op_int(binder->op, "axis", 0), batch = (int)op_int(binder->op, "batch_dims", 0);
    Ref indices;
    IndexParams params = bind_indices(binder, x, axis, 1, &indices);
    params.picks /= shape_product(x, 0, batch);
    params.lines = shape_product(x, batch, axis);
    bind_picks(binder, params, indices);
    return true;
}

static const OpDef gather_op = {
    .name = "rn.gather",
    .flags = OP_WRITES_ROWS | OP_MOVES,
    .operands = 2,
    .results = 1,
    .infer = infer_gather,
    .eval = eval_gather,
    .bind = bind_gather,
};

static Status infer_gather_nd(Inference *in) {
    Shape shape;
    TRY(infer_picked(in->operands[0], in->operands[1], &shape));
    return infer_moved(in, &shape, -1);
}

static Status eval_gather_nd(Evaluation *e) {
    const Tensor *x = &e->operands[0], *indices = &e->operands[1], *out = &e->results[0];
    int64_t rows = shape_product(&indices->shape, 0, indices->shape.rank - 1);
    size_t bytes = rows > 0 ? tensor_bytes(out) / rows : 0;
    for (int64_t row = 0; bytes && row < rows; row++) {
        int64_t slice;
        TRY(locate_slice(x, indices, row, &slice));
        memcpy((char *)out->data + row * bytes, (const char *)x->data + slice * bytes, bytes);
    }
    return OK;
}

static bool bind_gather_nd(Binder *binder) {
    const Shape *x = &binder->types->operands[0]->shape,
                *given = &binder->types->operands[1]->shape;
    Ref indices;
    IndexParams params = bind_indices(binder, x, 0, (int)given->dims[given->rank - 1], &indices);
    bind_picks(binder, params, indices);
    return true;
}

static const OpDef gather_nd_op = {
    .name = "rn.gather_nd",
    .flags = OP_MOVES,
    .operands = 2,
    .results = 1,
    .infer = infer_gather_nd,
    .eval = eval_gather_nd,
    .bind = bind_gather_nd,
};

const OpDef *const gather_ops[] = {&gather_op, &gather_nd_op, NULL};

Value *build_gather(Builder *b, Value *x, Value *indices, int axis, int batch_dims) {
    return build_value(b, &gather_op, VALUES(x, indices),
                       ATTRS({"axis", attr_int(b->arena, build_axis(b, axis, value_rank(x)))},
                             {"batch_dims", attr_int(b->arena, batch_dims)}));
}

Value *build_gather_nd(Builder *b, Value *x, Value *indices) {
    if (value_rank(indices) > 0 && !size_is_known(value_size(indices, -1))) {
        build_needs_shapes(b, "the last size of the indices must be known");
    }
    return build_value(b, &gather_nd_op, VALUES(x, indices), NO_ATTRS);
}
