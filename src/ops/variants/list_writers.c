// The ops that make and change lists.
#include "base/checked.h"
#include "ops/variants/operands.h"

// ---- Types ----

// A list that comes from outside has TensorFlow's type, whose one subtype fits its elements.
static ListType list_operand(const Inference *in) {
    const Type *type = in->operands[0];
    bool is_declared = type->part_count == 1 && !type_is_optional(type);
    return is_declared ? (ListType){type->parts[0], SIZE_UNKNOWN} : list_type_of(type);
}

// The list's type once an element of this type is in it.
static Status infer_with_element(Inference *in, const Type *item, Size length) {
    TRY(infer_variant_operand(in, 0));
    ListType list = list_operand(in);
    if (list.element) {
        const Type *both = NULL;
        if (list.element->dtype == item->dtype) {
            both = list.is_blank ? type_refine(in->arena, item, &list.element->shape)
                                 : type_widen(in->arena, list.element, item);
        }
        REQUIRE(both, RN_INVALID_ARGUMENT, "a list of %s cannot hold %s",
                describe_type(list.element).text, describe_type(item).text);
        list.element = both;
    }
    infer_list_result(in, (ListType){list.element, length, false});
    return OK;
}

static Status infer_rows(const Inference *in, int operand) {
    REQUIRE(in->operands[operand]->shape.rank > 0, RN_INVALID_ARGUMENT,
            "a scalar has no rows to put in a list");
    return OK;
}

static Size length_after_write(const Inference *in) {
    return op_bool(in->op, "grow", false) ? SIZE_UNKNOWN : list_type_of(in->operands[0]).length;
}

static Status infer_new(Inference *in) {
    Shape shape;
    TRY(infer_integer_operand(in, 0, 0));
    TRY(infer_declared_shape(in, 1, &shape));
    const Type *element = type_tensor(in->arena, op_dtype(in->op, "dtype", DT_F32), shape);
    infer_list_result(in, (ListType){element, infer_length(in, 0), true});
    return OK;
}

static Status infer_from_tensor(Inference *in) {
    TRY(infer_rows(in, 0));
    const Type *x = in->operands[0];
    infer_list_result(in, (ListType){type_of_row(in->arena, x), x->shape.dims[0]});
    return OK;
}

static Status infer_repeat(Inference *in) {
    TRY(infer_integer_operand(in, 1, 0));
    infer_list_result(in, (ListType){type_copy(in->arena, in->operands[0]), infer_length(in, 1)});
    return OK;
}

static Status infer_split(Inference *in) {
    TRY(infer_rows(in, 0));
    TRY(infer_integer_operand(in, 1, 1));
    Shape shape = in->operands[0]->shape;
    shape.dims[0] = SIZE_UNKNOWN;
    infer_list_result(in, (ListType){type_with_shape(in->arena, in->operands[0], shape),
                                     in->operands[1]->shape.dims[0]});
    return OK;
}

static Status infer_set(Inference *in) {
    TRY(infer_integer_operand(in, 1, 0));
    Size length = list_type_of(in->operands[0]).length;
    Size index = infer_size(in, 1);
    bool is_known = size_is_known(index) && size_is_known(length) && index < MAX_ELEMENTS;
    return infer_with_element(in, in->operands[2],
                              is_known && op_bool(in->op, "grow", false)
                                  ? int_max(length, index + 1)
                                  : length_after_write(in));
}

static Status infer_push(Inference *in) {
    Size length = list_type_of(in->operands[0]).length;
    return infer_with_element(in, in->operands[1],
                              size_is_known(length) ? length + 1 : SIZE_UNKNOWN);
}

static Status infer_scatter(Inference *in) {
    TRY(infer_integer_operand(in, 1, 1));
    TRY(infer_rows(in, 2));
    Size rows = in->operands[2]->shape.dims[0];
    Size indices = in->operands[1]->shape.dims[0];
    REQUIRE(!size_differs(rows, indices), RN_INVALID_ARGUMENT, "has %lld indices for %lld rows",
            (long long)indices, (long long)rows);
    return infer_with_element(in, type_of_row(in->arena, in->operands[2]), length_after_write(in));
}

static Status infer_resize(Inference *in) {
    Shape shape;
    TRY(infer_variant_operand(in, 0));
    TRY(infer_integer_operand(in, 1, 0));
    TRY(infer_declared_shape(in, 2, &shape));
    ListType list = list_operand(in);
    const Type *refined = list.element ? type_refine(in->arena, list.element, &shape) : NULL;
    list.element = refined ? refined : list.element;
    list.length = infer_length(in, 1);
    infer_list_result(in, list);
    return OK;
}

static Status infer_select(Inference *in) {
    TRY(infer_variant_operand(in, 0));
    TRY(infer_integer_operand(in, 1, 1));
    ListType list = list_operand(in);
    list.length = in->operands[1]->shape.dims[0];
    infer_list_result(in, list);
    return OK;
}

// ---- Values ----

static Status finish_list(Evaluation *e, const List *list) {
    list_store(e->lasting, list, &e->results[0]);
    return OK;
}

static Status check_length(int64_t length) {
    REQUIRE(length >= 0 && length <= MAX_ELEMENTS, RN_INVALID_ARGUMENT,
            "a list cannot have %lld elements", (long long)length);
    return OK;
}

// Sets one element as the op's attributes say, from a tensor that need not last.
static Status write_item(Evaluation *e, List *list, int64_t index, Tensor x) {
    if (index >= list->length && index < MAX_ELEMENTS &&
        (op_code(e->op) == OP_LIST_PUSH || op_bool(e->op, "grow", false))) {
        list->length = index + 1;
    }
    TRY(list_check_index(list, index));
    list->dtype = list->dtype == DT_NONE ? x.dtype : list->dtype;
    REQUIRE(x.dtype == list->dtype && shape_compatible(&x.shape, &list->declared),
            RN_INVALID_ARGUMENT, "a list of %s cannot hold %s",
            describe(list->dtype, &list->declared).text, describe(x.dtype, &x.shape).text);
    const Tensor *item = list_copy_item(e->lasting, x.dtype, &x.shape, x.data);
    if (op_bool(e->op, "add", false)) {
        TRY(list_add_items(e->lasting, list_item(list, index), item, &item));
    }
    list_put(e->lasting, list, index, item);
    return OK;
}

static Tensor row_of(const Tensor *x, int64_t index) {
    Tensor row = {x->dtype, SCALAR_SHAPE};
    for (int axis = 1; axis < x->shape.rank; axis++) {
        shape_push(&row.shape, x->shape.dims[axis]);
    }
    row.data = (char *)x->data + (size_t)index * tensor_bytes(&row);
    return row;
}

static Status eval_new(Evaluation *e) {
    List list = {.dtype = op_dtype(e->op, "dtype", DT_F32),
                 .length = eval_integer(e, 0, 0),
                 .declared = UNKNOWN_SHAPE};
    TRY(check_length(list.length));
    TRY(eval_declared_shape(e, 1, &list.declared));
    return finish_list(e, &list);
}

static Status eval_from_tensor(Evaluation *e) {
    const Tensor *x = &e->operands[0];
    List list = {.dtype = x->dtype,
                 .length = x->shape.dims[0],
                 .declared = UNKNOWN_SHAPE,
                 .seen = row_of(x, 0).shape,
                 .has_seen = true};
    TRY(check_length(list.length));
    for (int64_t i = 0; i < list.length; i++) {
        TRY(write_item(e, &list, i, row_of(x, i)));
    }
    return finish_list(e, &list);
}

static Status eval_repeat(Evaluation *e) {
    const Tensor *x = &e->operands[0];
    List list = {.dtype = x->dtype, .length = eval_integer(e, 1, 0), .declared = x->shape};
    TRY(check_length(list.length));
    list_fill(e->lasting, &list, list_copy_item(e->lasting, x->dtype, &x->shape, x->data));
    return finish_list(e, &list);
}

static Status eval_split(Evaluation *e) {
    const Tensor *x = &e->operands[0];
    List list = {.dtype = x->dtype, .length = e->operands[1].shape.dims[0], .declared = x->shape};
    list.declared.dims[0] = SIZE_UNKNOWN;
    int64_t start = 0;
    for (int64_t i = 0; i < list.length; i++) {
        Tensor part = {x->dtype, x->shape, row_of(x, start).data};
        part.shape.dims[0] = eval_integer(e, 1, i);
        REQUIRE(part.shape.dims[0] >= 0 && part.shape.dims[0] <= x->shape.dims[0] - start,
                RN_INVALID_ARGUMENT, "length %lld does not fit the %lld rows that are left",
                (long long)part.shape.dims[0], (long long)(x->shape.dims[0] - start));
        TRY(write_item(e, &list, i, part));
        start += part.shape.dims[0];
    }
    REQUIRE(start == x->shape.dims[0], RN_INVALID_ARGUMENT, "the lengths cover %lld of %lld rows",
            (long long)start, (long long)x->shape.dims[0]);
    return finish_list(e, &list);
}

static Status eval_set(Evaluation *e) {
    List list = *list_of(&e->operands[0]);
    TRY(write_item(e, &list, eval_integer(e, 1, 0), e->operands[2]));
    return finish_list(e, &list);
}

static Status eval_push(Evaluation *e) {
    List list = *list_of(&e->operands[0]);
    TRY(write_item(e, &list, list.length, e->operands[1]));
    return finish_list(e, &list);
}

static Status eval_scatter(Evaluation *e) {
    List list = *list_of(&e->operands[0]);
    const Tensor *x = &e->operands[2];
    if (!list.has_seen) {
        list.seen = row_of(x, 0).shape;
        list.has_seen = true;
    }
    for (int64_t i = 0; i < x->shape.dims[0]; i++) {
        TRY(write_item(e, &list, eval_integer(e, 1, i), row_of(x, i)));
    }
    return finish_list(e, &list);
}

static Status eval_resize(Evaluation *e) {
    List list = *list_of(&e->operands[0]);
    TRY(check_length(eval_integer(e, 1, 0)));
    TRY(eval_declared_shape(e, 2, &list.declared));
    list_resize(e->lasting, &list, eval_integer(e, 1, 0));
    return finish_list(e, &list);
}

static Status eval_select(Evaluation *e) {
    const List *source = list_of(&e->operands[0]);
    List list = *source;
    list.root = NULL;
    list.height = 0;
    list.length = e->operands[1].shape.dims[0];
    for (int64_t i = 0; i < list.length; i++) {
        TRY(list_check_index(source, eval_integer(e, 1, i)));
        list_put(e->lasting, &list, i, list_item(source, eval_integer(e, 1, i)));
    }
    return finish_list(e, &list);
}

#define LIST_WRITER(verb, count)                                                                   \
    {                                                                                              \
        .name = "rn.list_" #verb, .operands = count, .results = 1, .infer = infer_##verb,          \
        .eval = eval_##verb                                                                        \
    }
const OpDef list_new_op = LIST_WRITER(new, 2);
const OpDef list_from_tensor_op = LIST_WRITER(from_tensor, 1);
const OpDef list_repeat_op = LIST_WRITER(repeat, 2);
const OpDef list_split_op = LIST_WRITER(split, 2);
const OpDef list_set_op = LIST_WRITER(set, 3);
const OpDef list_push_op = LIST_WRITER(push, 2);
const OpDef list_scatter_op = LIST_WRITER(scatter, 3);
const OpDef list_resize_op = LIST_WRITER(resize, 3);
const OpDef list_select_op = LIST_WRITER(select, 2);

const OpDef *const list_writer_ops[] = {
    &list_new_op,  &list_from_tensor_op, &list_split_op,  &list_repeat_op, &list_set_op,
    &list_push_op, &list_scatter_op,     &list_resize_op, &list_select_op, NULL,
};
