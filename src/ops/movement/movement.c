// Checks and small calculations that the movement and reduction ops share.
#include "ops/movement/movement.h"

#include <inttypes.h>

Status infer_sizes(const Inference *in, int first, int count, Shape *shape) {
    REQUIRE(count <= MAX_RANK, RN_UNSUPPORTED, "rank %d is past the limit of %d", count, MAX_RANK);
    shape->rank = count;
    for (int i = 0; i < count; i++) {
        Size size = shape->dims[i] = infer_size(in, first + i);
        REQUIRE(!size_is_known(size) || size >= 0, RN_INVALID_ARGUMENT,
                "size %" PRId64 " is negative", size);
    }
    return OK;
}

Status infer_axis(const Inference *in, int rank, int *axis) {
    int64_t given = op_int(in->op, "axis", 0);
    REQUIRE(given >= 0 && given < rank, RN_INVALID_ARGUMENT,
            "there is no axis %" PRId64 " in a tensor of rank %d", given, rank);
    *axis = (int)given;
    return OK;
}

int type_quant_axis(const Type *type) {
    return type->quant ? type->quant->axis : -1;
}

Status infer_moved(Inference *in, const Shape *shape, int quant_axis) {
    Type *result = &in->results[0];
    *result = *in->operands[0];
    result->shape = *shape;
    if (type_quant_axis(result) < 0) {
        return OK;
    }
    bool single = result->quant->count == 1;
    REQUIRE(single || (quant_axis >= 0 && quant_axis < shape->rank &&
                       shape->dims[quant_axis] == (Size)result->quant->count),
            RN_UNSUPPORTED, "this would change the axis that has a scale for each channel");
    Quant *quant = NEW(in->arena, Quant);
    *quant = *result->quant;
    quant->axis = single ? -1 : quant_axis;
    result->quant = quant;
    return OK;
}

Status require_same_dtype(const Type *x, const Type *y) {
    REQUIRE(x->dtype == y->dtype, RN_INVALID_ARGUMENT, "types %s and %s differ",
            dtype_name(x->dtype), dtype_name(y->dtype));
    return OK;
}

Status require_indices(const Type *indices) {
    REQUIRE(indices->dtype == DT_I32 || indices->dtype == DT_I64, RN_INVALID_ARGUMENT,
            "indices must be int32 or int64, not %s", dtype_name(indices->dtype));
    return OK;
}

Status infer_picked(const Type *x, const Type *indices, Shape *shape) {
    TRY(require_indices(indices));
    int last = indices->shape.rank - 1;
    REQUIRE(last >= 0 && indices->shape.dims[last] >= 0 &&
                indices->shape.dims[last] <= x->shape.rank,
            RN_INVALID_ARGUMENT, "indices of %s cannot index %s", describe_type(indices).text,
            describe_type(x).text);
    *shape = SCALAR_SHAPE;
    shape_append(shape, &indices->shape, 0, last);
    shape_append(shape, &x->shape, (int)indices->shape.dims[last], x->shape.rank);
    return OK;
}

Size size_join(Size a, Size b) {
    return a == SIZE_UNKNOWN || size_is_known(b) ? b : a;
}

void shape_append(Shape *shape, const Shape *from, int first, int end) {
    for (int axis = first; axis < end; axis++) {
        shape_push(shape, from->dims[axis]);
    }
}

Value *identity_if_same_type(const Op *op) {
    Value *x = op_operand(op, 0);
    for (int axis = 0; axis < value_rank(x); axis++) {
        if (value_size(x, axis) == SIZE_UNKNOWN) {
            return NULL;
        }
    }
    return type_equal(x->type, op_result(op, 0)->type) ? x : NULL;
}

Status require_in_range(int64_t index, int64_t limit) {
    REQUIRE(index >= 0 && index < limit, RN_INVALID_ARGUMENT,
            "index %" PRId64 " is out of range [0, %" PRId64 ")", index, limit);
    return OK;
}

Status locate_slice(const Tensor *x, const Tensor *indices, int64_t row, int64_t *slice) {
    int64_t depth = indices->shape.dims[indices->shape.rank - 1];
    *slice = 0;
    for (int axis = 0; axis < depth; axis++) {
        int64_t index = tensor_index(indices, row * depth + axis);
        TRY(require_in_range(index, x->shape.dims[axis]));
        *slice = *slice * x->shape.dims[axis] + index;
    }
    return OK;
}

Split shape_split(const Shape *shape, int axis) {
    return (Split){shape_product(shape, 0, axis), shape->dims[axis],
                   shape_product(shape, axis + 1, shape->rank)};
}

Values sized_operands(Builder *b, Values leading, Dims first, Dims second) {
    Value **operands = NEW_ARRAY(b->arena, Value *, leading.count + first.rank + second.rank);
    memcpy(operands, leading.at, leading.count * sizeof *operands);
    memcpy(operands + leading.count, first.at, first.rank * sizeof *operands);
    memcpy(operands + leading.count + first.rank, second.at, second.rank * sizeof *operands);
    return (Values){operands, leading.count + first.rank + second.rank};
}

View view_narrow(const View *view, int axis, int64_t start, int64_t size) {
    View part = *view;
    part.shape.dims[axis] = size;
    part.ref.offset += start * view->strides[axis] * (int64_t)dtype_size(view->dtype);
    return part;
}

const View *bind_updated(Binder *binder) {
    const View *x = bind_view(binder, 0), *out = bind_result_over(binder, 0, 0);
    if (!out) {
        out = bind_result(binder, 0);
        bind_copy(binder, x, out);
    }
    return out;
}

IndexParams bind_indices(Binder *binder, const Shape *x, int axis, int depth, Ref *indices) {
    const View *given = bind_view(binder, 1);
    int64_t count = shape_count(&given->shape), width = shape_product(x, axis + depth, x->rank);
    View line;
    bool is_line = depth == 1 && view_reshape(given, &SHAPE(count), &line);
    *indices = is_line ? line.ref : bind_dense(binder, 1)->ref;
    IndexParams params = {
        .index_size = dtype_size(given->dtype),
        .index_stride = is_line ? line.strides[0] : depth,
        .element_size = dtype_size(binder->types->operands[0]->dtype),
        .width = width,
        .slice_stride = width,
        .pick_stride = width,
        .picks = depth ? count / depth : shape_product(&given->shape, 0, given->shape.rank - 1),
        .lines = 1,
        .depth = depth,
    };
    for (int i = 0; i < depth; i++) {
        params.limits[i] = x->dims[axis + i];
    }
    return params;
}

View view_broadcast(const View *view, const Shape *shape) {
    View spread = {view->dtype, *shape, {0}, view->ref};
    int added = shape->rank - view->shape.rank;
    for (int axis = 0; axis < view->shape.rank; axis++) {
        bool kept = view->shape.dims[axis] == shape->dims[added + axis];
        spread.strides[added + axis] = kept ? view->strides[axis] : 0;
    }
    return spread;
}
