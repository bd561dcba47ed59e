// The operands that ops on lists share.
#include "ops/variants/operands.h"

Status infer_variant_operand(const Inference *in, int operand) {
    const Type *type = in->operands[operand];
    REQUIRE(type->dtype == DT_VARIANT && type->shape.rank == 0, RN_INVALID_ARGUMENT,
            "wants one list or optional, not %s", describe_type(type).text);
    return OK;
}

Status infer_integer_operand(const Inference *in, int operand, int rank) {
    const Type *type = in->operands[operand];
    REQUIRE(dtype_is_integer(type->dtype) && type->shape.rank == rank, RN_INVALID_ARGUMENT,
            "wants an integer %s, not %s", rank ? "vector" : "scalar", describe_type(type).text);
    return OK;
}

static Size as_dimension(const Inference *in, Size size) {
    return size_is_nonnegative(in->symbols, size) ? size : SIZE_UNKNOWN;
}

Status infer_declared_shape(const Inference *in, int operand, Shape *shape) {
    const Shape *vector = &in->operands[operand]->shape;
    TRY(infer_integer_operand(in, operand, vector->rank > 0));
    *shape = UNKNOWN_SHAPE;
    if (vector->rank == 1 && size_is_known(vector->dims[0])) {
        *shape = SCALAR_SHAPE;
        const Size *facts = in->facts[operand];
        for (int64_t axis = 0; axis < vector->dims[0]; axis++) {
            shape_push(shape, facts ? as_dimension(in, facts[axis]) : SIZE_UNKNOWN);
        }
    }
    return OK;
}

Size infer_length(const Inference *in, int operand) {
    return as_dimension(in, infer_size(in, operand));
}

void infer_list_result(Inference *in, ListType list) {
    in->results[0] = *list_type_make(in->arena, list);
}

int64_t eval_integer(const Evaluation *e, int operand, int64_t index) {
    return element_get_int(e->operands[operand].dtype, e->operands[operand].data, (size_t)index);
}

Status eval_declared_shape(const Evaluation *e, int operand, Shape *shape) {
    const Shape *vector = &e->operands[operand].shape;
    if (vector->rank == 0) {
        return OK;
    }
    Shape declared = SCALAR_SHAPE;
    for (int64_t axis = 0; axis < vector->dims[0]; axis++) {
        int64_t size = eval_integer(e, operand, axis);
        shape_push(&declared, size < 0 ? SIZE_UNKNOWN : size);
    }
    REQUIRE(shape_refine(shape, &declared), RN_INVALID_ARGUMENT,
            "the list's elements have shape %s, not %s", describe(DT_NONE, shape).text,
            describe(DT_NONE, &declared).text);
    return OK;
}

Status list_check_index(const List *list, int64_t index) {
    REQUIRE(index >= 0 && index < list->length, RN_INVALID_ARGUMENT,
            "index %lld is out of range for a list of %lld elements", (long long)index,
            (long long)list->length);
    return OK;
}

Status eval_checked_result(Evaluation *e, DType dtype, Shape shape, char **data) {
    const Type *type = op_result(e->op, 0)->type;
    REQUIRE(dtype == type->dtype && shape_compatible(&shape, &type->shape), RN_INVALID_ARGUMENT,
            "gives %s where %s is wanted", describe(dtype, &shape).text, describe_type(type).text);
    *data = eval_result(e, 0, shape);
    return OK;
}

Status eval_item_result(Evaluation *e, const Tensor *item) {
    char *data;
    TRY(eval_checked_result(e, item->dtype, item->shape, &data));
    memcpy(data, item->data, tensor_bytes(item));
    return OK;
}
