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

static const OpDef scatter_op = {
    .name = "rn.scatter",
    .operands = 3,
    .results = 1,
    .infer = infer_scatter,
    .eval = eval_scatter,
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

static const OpDef segment_reduce_op = {
    .name = "rn.segment_reduce",
    .flags = OP_SIZED,
    .operands = 3,
    .results = 1,
    .first_size = 2,
    .infer = infer_segment_reduce,
    .eval = eval_segment_reduce,
    .cost = cost_per_element,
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
