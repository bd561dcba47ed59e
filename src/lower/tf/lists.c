// TensorFlow's lists.
#include "lower/lowering.h"
#include "lower/variants.h"

static const Type *declared_type(const Op *op, int result) {
    return op_result(op, result)->type;
}

static DType element_dtype(Builder *b, const Op *op) {
    const Type *list = declared_type(op, 0);
    DType dtype = op_dtype(op, "element_dtype", list->part_count ? list->parts[0]->dtype : DT_NONE);
    if (dtype == DT_NONE) {
        build_fail(b, RN_INVALID_MODEL, "the type of the list's elements is not given");
    }
    return dtype;
}

// An index or a length may be a vector of one element.
static Value *scalar_operand(Builder *b, const Op *op, int index) {
    return build_reshape(b, op_operand(op, index), NO_DIMS);
}

static Value *lower_empty(Builder *b, const Op *op) {
    return build_list_new(b, element_dtype(b, op), build_size(b, 0), op_operand(op, 0));
}

static Value *lower_reserve(Builder *b, const Op *op) {
    return build_list_new(b, element_dtype(b, op), scalar_operand(b, op, 1), op_operand(op, 0));
}

static Value *lower_from_tensor(Builder *b, const Op *op) {
    return build_value(b, &list_from_tensor_op, VALUES(op_operand(op, 0)), NO_ATTRS);
}

static Value *lower_split(Builder *b, const Op *op) {
    return build_value(b, &list_split_op, VALUES(op_operand(op, 0), op_operand(op, 2)), NO_ATTRS);
}

static Value *lower_length(Builder *b, const Op *op) {
    return build_cast(b, build_list_length(b, op_operand(op, 0)), DT_I32);
}

static Value *lower_element_shape(Builder *b, const Op *op) {
    return build_cast(b, build_list_shape(b, op_operand(op, 0)), declared_type(op, 0)->dtype);
}

static Value *lower_get_item(Builder *b, const Op *op) {
    Values operands = VALUES(op_operand(op, 0), scalar_operand(b, op, 1), op_operand(op, 2));
    return build_list_read(b, &list_get_op, operands, declared_type(op, 0)).at[0];
}

static Value *lower_set_item(Builder *b, const Op *op) {
    return build_list_set(b, op_operand(op, 0), scalar_operand(b, op, 1), op_operand(op, 2),
                          (ListWrite){op_bool(op, "resize_if_index_out_of_bounds", false)});
}

static Value *lower_push_back(Builder *b, const Op *op) {
    return build_value(b, &list_push_op, op_operands(op, 0), NO_ATTRS);
}

static void lower_pop_back(Builder *b, const Op *op, Value **results) {
    build_require(b, op->result_count == 2, "it must have two results");
    build_list_pop(b, op_operand(op, 0), op_operand(op, 1), declared_type(op, 1), &results[0],
                   &results[1]);
}

static Value *lower_resize(Builder *b, const Op *op) {
    return build_list_resize(b, op_operand(op, 0), scalar_operand(b, op, 1));
}

static Value *lower_stack(Builder *b, const Op *op) {
    Value *list = op_operand(op, 0);
    int64_t wanted = op_int(op, "num_elements", -1);
    if (wanted >= 0) {
        Value *length = build_size(b, wanted);
        build_assert(b, build_equal(b, build_list_length(b, list), length), NO_VALUES,
                     "the list does not have the length that `num_elements` states");
        if (list_type_of(list->type).length != wanted) {
            list = build_list_resize(b, list, length);
        }
    }
    return build_list_read(b, &list_stack_op, VALUES(list, op_operand(op, 1)), declared_type(op, 0))
        .at[0];
}

static Value *lower_gather(Builder *b, const Op *op) {
    return build_list_gather(b, op_operand(op, 0), op_operand(op, 1), op_operand(op, 2),
                             declared_type(op, 0));
}

// The length that a list needs to hold these indices, and at least `length`.
static Value *length_for(Builder *b, Value *indices, Value *length) {
    Value *ends = build_add(b, build_cast(b, indices, DT_I64), build_size(b, 1));
    Value *all = build_concat(b, VALUES(ends, build_expand(b, length, 0)), 0);
    return build_reduce(b, REDUCE_MAX, all, 1, false);
}

static Value *lower_scatter(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    Value *indices = op_operand(op, 1);
    Value *length = build_size(b, 0);
    if (op->operand_count > 3) {
        length = build_max(b, length, build_cast(b, scalar_operand(b, op, 3), DT_I64));
    }
    Value *list =
        build_list_new(b, value_dtype(x), length_for(b, indices, length), op_operand(op, 2));
    return build_list_scatter(b, list, indices, x, (ListWrite){0});
}

static Value *lower_scatter_into(Builder *b, const Op *op) {
    return build_list_scatter(b, op_operand(op, 0), op_operand(op, 2), op_operand(op, 1),
                              (ListWrite){.grow = true});
}

static void lower_concat(Builder *b, const Op *op, Value **results) {
    build_require(b, op->result_count == 2, "it must have two results");
    bool is_v2 = op->operand_count > 1;
    const Attr *declared = op_attr(op, "element_shape");
    bool has_shape = declared && declared->kind == ATTR_SHAPE;
    Value *shape =
        is_v2 ? op_operand(op, 1)
              : build_declared_shape(b, has_shape ? &declared->type->shape : &UNKNOWN_SHAPE);
    Value *lengths = is_v2 ? op_operand(op, 2) : build_declared_shape(b, &SCALAR_SHAPE);
    Values both = build_list_read(b, &list_concat_op, VALUES(op_operand(op, 0), shape, lengths),
                                  declared_type(op, 0));
    results[0] = both.at[0];
    results[1] = both.at[1];
}

const Lowering list_lowerings[] = {
    {"tf.EmptyTensorList", lower_empty},
    {"tf.TensorListReserve", lower_reserve},
    {"tf.TensorListFromTensor", lower_from_tensor},
    {"tf.TensorListSplit", lower_split},
    {"tf.TensorListLength", lower_length},
    {"tf.TensorListElementShape", lower_element_shape},
    {"tf.TensorListGetItem", lower_get_item},
    {"tf.TensorListSetItem", lower_set_item},
    {"tf.TensorListPushBack", lower_push_back},
    {"tf.TensorListPopBack", .many = lower_pop_back},
    {"tf.TensorListResize", lower_resize},
    {"tf.TensorListStack", lower_stack},
    {"tf.TensorListGather", lower_gather},
    {"tf.TensorListScatter", lower_scatter},
    {"tf.TensorListScatterV2", lower_scatter},
    {"tf.TensorListScatterIntoExistingList", lower_scatter_into},
    {"tf.TensorListConcat", .many = lower_concat},
    {"tf.TensorListConcatV2", .many = lower_concat},
    {0},
};
