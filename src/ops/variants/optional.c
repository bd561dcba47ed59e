// The ops on optionals, and the arithmetic that gradients do on any variant.
#include "ops/variants/operands.h"

static Status infer_optional(Inference *in) {
    REQUIRE(in->operands[0]->dtype == DT_BOOL && in->operands[0]->shape.rank == 0,
            RN_INVALID_ARGUMENT, "its first operand must be a bool scalar");
    int count = in->op->operand_count - 1;
    const Type **components = NEW_ARRAY(in->arena, const Type *, count);
    for (int i = 0; i < count; i++) {
        components[i] = type_copy(in->arena, in->operands[i + 1]);
    }
    in->results[0] = *optional_type_make(in->arena, components, count);
    return OK;
}

static Status eval_optional(Evaluation *e) {
    List list = {.is_optional = true, .declared = UNKNOWN_SHAPE};
    list.length = *(const bool *)e->operands[0].data ? e->op->operand_count - 1 : 0;
    for (int64_t i = 0; i < list.length; i++) {
        const Tensor *x = &e->operands[i + 1];
        list_put(e->lasting, &list, i, list_copy_item(e->lasting, x->dtype, &x->shape, x->data));
    }
    list_store(e->lasting, &list, &e->results[0]);
    return OK;
}

static Status infer_has(Inference *in) {
    in->results[0] = (Type){.dtype = DT_BOOL, .shape = SCALAR_SHAPE};
    return infer_variant_operand(in, 0);
}

static Status eval_has(Evaluation *e) {
    *(bool *)e->results[0].data = list_of(&e->operands[0])->length > 0;
    return OK;
}

static Status infer_get(Inference *in) {
    TRY(infer_variant_operand(in, 0));
    const Type *declared = op_require_attr(in->op, "type", ATTR_TYPE)->type;
    const Type *optional = in->operands[0];
    int64_t index = op_int(in->op, "index", 0);
    in->results[0] = *declared;
    if (type_is_optional(optional) && index >= 0 && index < optional->part_count - 1 &&
        optional->parts[index]->dtype == declared->dtype) {
        in->results[0] = *optional->parts[index];
        shape_refine(&in->results[0].shape, &declared->shape);
    }
    return OK;
}

static Status eval_get(Evaluation *e) {
    const List *list = list_of(&e->operands[0]);
    int64_t index = op_int(e->op, "index", 0);
    const Tensor *item = index >= 0 && index < list->length ? list_item(list, index) : NULL;
    REQUIRE(item, RN_INVALID_ARGUMENT, "the optional has no value");
    return eval_item_result(e, item);
}

static Status infer_add(Inference *in) {
    TRY(infer_variant_operand(in, 0));
    TRY(infer_variant_operand(in, 1));
    const Type *sum = type_widen(in->arena, in->operands[0], in->operands[1]);
    ListType list = list_type_of(sum);
    if (list.element) {
        // The lengths must be equal.
        list.length = list_type_of(in->operands[0]).length;
        sum = list_type_make(in->arena, list);
    }
    in->results[0] = *sum;
    return OK;
}

static Status eval_add(Evaluation *e) {
    List sum;
    TRY(list_add(e->lasting, list_of(&e->operands[0]), list_of(&e->operands[1]), &sum));
    list_store(e->lasting, &sum, &e->results[0]);
    return OK;
}

static Status infer_zeros(Inference *in) {
    in->results[0] = *in->operands[0];
    return infer_variant_operand(in, 0);
}

static Status eval_zeros(Evaluation *e) {
    List zeros = list_zeros(e->lasting, list_of(&e->operands[0]));
    list_store(e->lasting, &zeros, &e->results[0]);
    return OK;
}

const OpDef optional_op = {.name = "rn.optional",
                           .operands = VARIADIC,
                           .min_operands = 1,
                           .results = 1,
                           .infer = infer_optional,
                           .eval = eval_optional};
const OpDef optional_has_op = {
    .name = "rn.optional_has", .operands = 1, .results = 1, .infer = infer_has, .eval = eval_has};
const OpDef optional_get_op = {.name = "rn.optional_get",
                               .flags = OP_DYNAMIC,
                               .operands = 1,
                               .results = 1,
                               .infer = infer_get,
                               .eval = eval_get};
const OpDef variant_add_op = {
    .name = "rn.variant_add", .operands = 2, .results = 1, .infer = infer_add, .eval = eval_add};
const OpDef variant_zeros_op = {.name = "rn.variant_zeros",
                                .operands = 1,
                                .results = 1,
                                .infer = infer_zeros,
                                .eval = eval_zeros};

const OpDef *const optional_ops[] = {
    &optional_op, &optional_has_op, &optional_get_op, &variant_add_op, &variant_zeros_op, NULL,
};
