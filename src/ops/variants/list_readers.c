// The ops that read lists.
#include "base/checked.h"
#include "ops/variants/operands.h"

// ---- Types ----

// What the list's type and a `shape` operand say of the elements.
static Status infer_element(Inference *in, int shape_operand, Type *element) {
    Shape declared;
    TRY(infer_variant_operand(in, 0));
    TRY(infer_declared_shape(in, shape_operand, &declared));
    DType dtype = op_require_attr(in->op, "type", ATTR_TYPE)->type->dtype;
    const Type *known = list_type_of(in->operands[0]).element;
    *element = known ? *known : (Type){.dtype = dtype, .shape = UNKNOWN_SHAPE};
    if (op_code(in->op) == OP_LIST_CONCAT && declared.rank > 0) {
        declared.dims[0] = SIZE_UNKNOWN;
    }
    REQUIRE(element->dtype == dtype && shape_refine(&element->shape, &declared),
            RN_INVALID_ARGUMENT, "the list holds %s, not %s", describe_type(element).text,
            describe(dtype, &declared).text);
    if (dtype == DT_VARIANT && element->shape.rank == RANK_UNKNOWN) {
        element->shape = SCALAR_SHAPE;
    }
    return OK;
}

// The model's own word counts last, since a graph may misstate a shape.
static Status finish_type(Inference *in) {
    shape_refine(&in->results[0].shape, &op_require_attr(in->op, "type", ATTR_TYPE)->type->shape);
    return OK;
}

static Status infer_get(Inference *in) {
    TRY(infer_integer_operand(in, 1, 0));
    TRY(infer_element(in, 2, &in->results[0]));
    return finish_type(in);
}

static Value *repeated_element(const Op *op) {
    const Op *repeat = value_op(op_operand(op, 0), OP_LIST_REPEAT);
    return repeat ? op_operand(repeat, 0) : NULL;
}

static Status infer_stack(Inference *in) {
    Type *result = &in->results[0];
    TRY(infer_element(in, 1, result));
    result->shape = shape_stacked(list_type_of(in->operands[0]).length, &result->shape);
    return finish_type(in);
}

static Status infer_concat(Inference *in) {
    Type *result = &in->results[0];
    TRY(infer_element(in, 1, result));
    TRY(infer_integer_operand(in, 2, 1));
    REQUIRE(result->shape.rank != 0, RN_INVALID_ARGUMENT, "scalars cannot be concatenated");
    Size length = list_type_of(in->operands[0]).length;
    if (result->shape.rank > 0) {
        Size *rows = &result->shape.dims[0];
        if (!size_is_known(length) || !size_is_known(*rows) || !CHECKED_MUL(length, *rows, rows)) {
            *rows = SIZE_UNKNOWN;
        }
    }
    in->results[1] = (Type){.dtype = DT_I64, .shape = SHAPE(length)};
    return finish_type(in);
}

static Status infer_list_length(Inference *in) {
    in->results[0] = (Type){.dtype = DT_I64, .shape = SCALAR_SHAPE};
    return infer_variant_operand(in, 0);
}

static void length_facts(const Inference *in, Size *facts) {
    facts[0] = list_type_of(in->operands[0]).length;
}

static Status infer_shape(Inference *in) {
    int64_t rank = op_int(in->op, "rank", -1);
    REQUIRE(rank >= 0 && rank <= MAX_RANK, RN_INVALID_ARGUMENT, "its rank is out of range");
    in->results[0] = (Type){.dtype = DT_I64, .shape = SHAPE(rank)};
    return infer_variant_operand(in, 0);
}

static void shape_facts(const Inference *in, Size *facts) {
    const Type *element = list_type_of(in->operands[0]).element;
    if (element && element->shape.rank == op_int(in->op, "rank", -1)) {
        memcpy(facts, element->shape.dims, (size_t)element->shape.rank * sizeof *facts);
    }
}

// ---- Values ----

// The shape that an element has while it is not set.
static Status unset_shape(Evaluation *e, const List *list, int shape_operand, Shape *shape) {
    *shape = list->dtype == DT_VARIANT ? SCALAR_SHAPE : list->declared;
    TRY(eval_declared_shape(e, shape_operand, shape));
    if (list->has_seen) {
        shape_refine(shape, &list->seen);
    }
    return OK;
}

static Status check_unset_shape(const Shape *shape) {
    REQUIRE(shape_is_static(shape), RN_INVALID_ARGUMENT,
            "no element is set, and the shape %s is not fully known",
            describe(DT_NONE, shape).text);
    return OK;
}

static Status eval_get(Evaluation *e) {
    const List *list = list_of(&e->operands[0]);
    TRY(list_check_index(list, eval_integer(e, 1, 0)));
    const Tensor *item = list_item(list, eval_integer(e, 1, 0));
    if (item) {
        return eval_item_result(e, item);
    }
    Tensor zeros = {list->dtype};
    char *data;
    TRY(unset_shape(e, list, 2, &zeros.shape));
    TRY(check_unset_shape(&zeros.shape));
    TRY(eval_checked_result(e, zeros.dtype, zeros.shape, &data));
    memset(data, 0, tensor_bytes(&zeros));
    return OK;
}

typedef struct Common {
    DType dtype;
    int first_axis;
    Shape *shape;
} Common;

static Status meet_item(void *context, int64_t index, const Tensor *item) {
    const Common *common = context;
    // A list may have begun as an optional, whose components differ in type.
    REQUIRE(item->dtype == common->dtype, RN_INVALID_ARGUMENT,
            "element %lld is %s, in a list of %s", (long long)index, dtype_name(item->dtype),
            dtype_name(common->dtype));
    Shape own = item->shape;
    if (common->first_axis > 0 && own.rank > 0) {
        own.dims[0] = SIZE_UNKNOWN;
    }
    REQUIRE(shape_refine(common->shape, &own), RN_INVALID_ARGUMENT,
            "element %lld has shape %s, where others have %s", (long long)index,
            describe(DT_NONE, &own).text, describe(DT_NONE, common->shape).text);
    return OK;
}

// Refines `shape` by every element that is set, in all axes from `first_axis` on, and checks the
// type of each.
static Status common_shape(const List *list, int first_axis, Shape *shape) {
    return list_visit(list, meet_item, &(Common){list->dtype, first_axis, shape});
}

static char *copy_item(char *to, const Tensor *item, size_t bytes) {
    if (item) {
        memcpy(to, item->data, bytes);
    } else {
        memset(to, 0, bytes);
    }
    return to + bytes;
}

static Status eval_stack(Evaluation *e) {
    const List *list = list_of(&e->operands[0]);
    Tensor row = {value_dtype(op_result(e->op, 0))};
    TRY(unset_shape(e, list, 1, &row.shape));
    TRY(common_shape(list, 0, &row.shape));
    TRY(check_unset_shape(&row.shape));
    char *data;
    TRY(eval_checked_result(e, list->length ? list->dtype : row.dtype,
                            shape_stacked(list->length, &row.shape), &data));
    for (int64_t i = 0; i < list->length && tensor_count(&row) > 0; i++) {
        data = copy_item(data, list_item(list, i), tensor_bytes(&row));
    }
    return OK;
}

static Status eval_concat(Evaluation *e) {
    const List *list = list_of(&e->operands[0]);
    Shape shape;
    TRY(unset_shape(e, list, 1, &shape));
    Size unset_rows = SIZE_UNKNOWN;
    if (shape.rank > 0) {
        unset_rows = shape.dims[0];
        shape.dims[0] = SIZE_UNKNOWN;
    }
    TRY(common_shape(list, 1, &shape));
    REQUIRE(shape.rank > 0, RN_INVALID_ARGUMENT, "the elements have no first axis to join along");
    int64_t *lengths = eval_result(e, 1, SHAPE(list->length));
    shape.dims[0] = 0;
    for (int64_t i = 0; i < list->length; i++) {
        const Tensor *item = list_item(list, i);
        bool is_given = i < e->operands[2].shape.dims[0];
        lengths[i] = item ? item->shape.dims[0] : is_given ? eval_integer(e, 2, i) : unset_rows;
        REQUIRE(lengths[i] >= 0 && CHECKED_ADD(shape.dims[0], lengths[i], &shape.dims[0]),
                RN_INVALID_ARGUMENT, "element %lld is not set, and its length is not known",
                (long long)i);
    }
    TRY(check_unset_shape(&shape));
    char *data;
    TRY(eval_checked_result(e, list->dtype, shape, &data));
    size_t row_bytes = (size_t)shape_product(&shape, 1, shape.rank) * dtype_size(list->dtype);
    for (int64_t i = 0; i < list->length; i++) {
        data = copy_item(data, list_item(list, i), (size_t)lengths[i] * row_bytes);
    }
    return OK;
}

static Status eval_length(Evaluation *e) {
    *(int64_t *)e->results[0].data = list_of(&e->operands[0])->length;
    return OK;
}

static Status eval_shape(Evaluation *e) {
    Shape shape = list_element_shape(list_of(&e->operands[0]));
    int64_t rank = e->results[0].shape.dims[0];
    for (int axis = 0; axis < rank; axis++) {
        bool is_known = shape.rank == rank && size_is_known(shape.dims[axis]);
        ((int64_t *)e->results[0].data)[axis] = is_known ? shape.dims[axis] : -1;
    }
    return OK;
}

const OpDef list_length_op = {.name = "rn.list_length",
                              .operands = 1,
                              .results = 1,
                              .infer = infer_list_length,
                              .eval = eval_length,
                              .facts = length_facts};
const OpDef list_shape_op = {.name = "rn.list_shape",
                             .operands = 1,
                             .results = 1,
                             .infer = infer_shape,
                             .eval = eval_shape,
                             .facts = shape_facts};
const OpDef list_get_op = {.name = "rn.list_get",
                           .flags = OP_DYNAMIC,
                           .operands = 3,
                           .results = 1,
                           .infer = infer_get,
                           .eval = eval_get,
                           .identity = repeated_element};
const OpDef list_stack_op = {.name = "rn.list_stack",
                             .flags = OP_DYNAMIC,
                             .operands = 2,
                             .results = 1,
                             .infer = infer_stack,
                             .eval = eval_stack};
const OpDef list_concat_op = {.name = "rn.list_concat",
                              .flags = OP_DYNAMIC,
                              .operands = 3,
                              .results = 2,
                              .infer = infer_concat,
                              .eval = eval_concat};

const OpDef *const list_reader_ops[] = {
    &list_length_op, &list_shape_op, &list_get_op, &list_stack_op, &list_concat_op, NULL,
};
