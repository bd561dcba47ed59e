// `rn.concat`: tensors joined along an axis.
#include "ops/movement/movement.h"

static Status infer_concat(Inference *in) {
    const Type *first = in->operands[0];
    Shape shape = first->shape;
    int axis;
    TRY(infer_axis(in, shape.rank, &axis));
    for (int i = 1; i < in->op->operand_count; i++) {
        const Type *part = in->operands[i];
        TRY(require_same_dtype(first, part));
        bool fits = part->shape.rank == shape.rank;
        for (int k = 0; fits && k < shape.rank; k++) {
            Size size = part->shape.dims[k];
            fits = k == axis || !size_differs(shape.dims[k], size);
            shape.dims[k] = k == axis ? size_add(in->symbols, shape.dims[k], size)
                                      : size_join(shape.dims[k], size);
        }
        REQUIRE(fits, RN_INVALID_ARGUMENT, "cannot join shapes %s and %s along axis %d",
                describe_type(first).text, describe_type(part).text, axis);
    }
    return infer_moved(in, &shape, type_quant_axis(first));
}

static Status eval_concat(Evaluation *e) {
    const Tensor *out = &e->results[0];
    int axis = (int)op_int(e->op, "axis", 0);
    Split split = shape_split(&out->shape, axis);
    if (tensor_count(out) == 0) {
        return OK;
    }
    char *to = out->data;
    for (int64_t outer = 0; outer < split.outer; outer++) {
        for (int i = 0; i < e->op->operand_count; i++) {
            size_t bytes = e->operands[i].shape.dims[axis] * split.inner * dtype_size(out->dtype);
            memcpy(to, (const char *)e->operands[i].data + outer * bytes, bytes);
            to += bytes;
        }
    }
    return OK;
}

static bool bind_concat(Binder *binder) {
    int axis = (int)op_int(binder->op, "axis", 0);
    const View *out = bind_result(binder, 0);
    int64_t start = 0;
    for (int i = 0; i < binder->op->operand_count; i++) {
        int64_t size = binder->types->operands[i]->shape.dims[axis];
        if (size > 0) {
            View place = view_narrow(out, axis, start, size);
            bind_copy(binder, bind_view(binder, i), &place);
        }
        start += size;
    }
    return true;
}

static Value *concat_identity(const Op *op) {
    return op->operand_count == 1 ? op_operand(op, 0) : NULL;
}

static const OpDef concat_op = {
    .name = "rn.concat",
    .flags = OP_MOVES | OP_WRITES_ROWS,
    .operands = VARIADIC,
    .min_operands = 1,
    .results = 1,
    .infer = infer_concat,
    .eval = eval_concat,
    .bind = bind_concat,
    .identity = concat_identity,
};

const OpDef *const concat_ops[] = {&concat_op, NULL};

Value *build_concat(Builder *b, Values parts, int axis) {
    build_require(b, parts.count > 0, "there is nothing to join");
    axis = build_axis(b, axis, value_rank(parts.at[0]));
    return build_value(b, &concat_op, parts, ATTRS({"axis", attr_int(b->arena, axis)}));
}

Value *build_stack(Builder *b, Values parts, int axis) {
    Value **expanded = NEW_ARRAY(b->arena, Value *, parts.count);
    for (size_t i = 0; i < parts.count; i++) {
        expanded[i] = build_expand(b, parts.at[i], axis);
    }
    return build_concat(b, (Values){expanded, parts.count}, axis);
}
