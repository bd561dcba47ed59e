// `rn.transpose` and `rn.broadcast`, which bind as new strides over the same memory.
#include "ops/movement/movement.h"
#include "ops/movement/strided.h"

static Status infer_transpose(Inference *in) {
    const Type *x = in->operands[0];
    Ints permutation = op_ints(in->op, "permutation");
    Shape shape = x->shape;
    REQUIRE(permutation.count == shape.rank, RN_INVALID_ARGUMENT,
            "a permutation of %d axes does not suit %s", permutation.count, describe_type(x).text);
    Axes seen = 0;
    int quant_axis = -1;
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t from = permutation.at[axis];
        REQUIRE(from >= 0 && from < shape.rank && !(seen >> from & 1), RN_INVALID_ARGUMENT,
                "the permutation must name each of %d axes once", shape.rank);
        seen |= 1u << from;
        shape.dims[axis] = x->shape.dims[from];
        quant_axis = from == type_quant_axis(x) ? axis : quant_axis;
    }
    return infer_moved(in, &shape, quant_axis);
}

static Status eval_transpose(Evaluation *e) {
    Ints permutation = op_ints(e->op, "permutation");
    Strided layout = strided_transpose(&e->operands[0].shape, permutation.at);
    strided_gather(&layout, &e->operands[0], e->results[0].data);
    return OK;
}

static bool bind_transpose(Binder *binder) {
    Ints permutation = op_ints(binder->op, "permutation");
    const View *x = bind_view(binder, 0);
    View view = {x->dtype, binder->types->results[0].shape, {0}, x->ref};
    for (int axis = 0; axis < permutation.count; axis++) {
        view.strides[axis] = x->strides[permutation.at[axis]];
    }
    bind_alias(binder, 0, &view);
    return true;
}

static Value *transpose_identity(const Op *op) {
    Ints permutation = op_ints(op, "permutation");
    for (int axis = 0; axis < permutation.count; axis++) {
        if (permutation.at[axis] != axis) {
            return NULL;
        }
    }
    return op_operand(op, 0);
}

static const OpDef transpose_op = {
    .name = "rn.transpose",
    .flags = OP_MOVES,
    .operands = 1,
    .results = 1,
    .infer = infer_transpose,
    .eval = eval_transpose,
    .bind = bind_transpose,
    .identity = transpose_identity,
};

static Status infer_broadcast(Inference *in) {
    const Type *x = in->operands[0];
    Shape shape;
    TRY(infer_sizes(in, 1, in->op->operand_count - 1, &shape));
    int added = shape.rank - x->shape.rank;
    bool fits = added >= 0;
    for (int axis = 0; fits && axis < x->shape.rank; axis++) {
        Size size = x->shape.dims[axis];
        if (size != 1 && size_is_known(size)) {
            fits = !size_differs(size, shape.dims[added + axis]);
            shape.dims[added + axis] = fits ? size : shape.dims[added + axis];
        }
    }
    REQUIRE(fits, RN_INVALID_ARGUMENT, "cannot broadcast %s to %s", describe_type(x).text,
            describe(DT_NONE, &shape).text);
    return infer_moved(in, &shape, type_quant_axis(x) + added);
}

static Status eval_broadcast(Evaluation *e) {
    Strided layout = strided_broadcast(&e->operands[0].shape, &e->results[0].shape);
    strided_gather(&layout, &e->operands[0], e->results[0].data);
    return OK;
}

static bool bind_broadcast(Binder *binder) {
    View view = view_broadcast(bind_view(binder, 0), &binder->types->results[0].shape);
    bind_alias(binder, 0, &view);
    return true;
}

static const OpDef broadcast_op = {
    .name = "rn.broadcast",
    .flags = OP_SIZED | OP_MOVES,
    .operands = VARIADIC,
    .min_operands = 1,
    .results = 1,
    .first_size = 1,
    .infer = infer_broadcast,
    .eval = eval_broadcast,
    .bind = bind_broadcast,
    .identity = identity_if_same_type,
};

const OpDef *const transpose_ops[] = {&transpose_op, &broadcast_op, NULL};

Value *build_transpose(Builder *b, Value *x, Ints permutation) {
    const Attr *attr = attr_ints(b->arena, permutation.at, permutation.count);
    return build_value(b, &transpose_op, VALUES(x), ATTRS({"permutation", attr}));
}

Value *build_move_axis(Builder *b, Value *x, int from, int to) {
    Ints permutation = {value_rank(x)};
    from = build_axis(b, from, permutation.count);
    to = build_axis(b, to, permutation.count);
    for (int axis = 0; axis < permutation.count; axis++) {
        int other = axis - (axis > to);
        permutation.at[axis] = axis == to ? from : other + (other >= from);
    }
    return build_transpose(b, x, permutation);
}

Value *build_swap_last_axes(Builder *b, Value *x) {
    return build_move_axis(b, x, value_rank(x) - 1, value_rank(x) - 2);
}

Value *build_broadcast(Builder *b, Value *x, Dims dims) {
    return build_value(b, &broadcast_op, sized_operands(b, VALUES(x), dims, NO_DIMS), NO_ATTRS);
}
