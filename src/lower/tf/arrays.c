// TensorFlow 1's TensorArrays and Stacks, once passes/lower/arrays.c has made them values: operand
// 0 is the list as it now stands, and an op that changes it has the new list as its last result.
#include "lower/tf/arrays.h"

#include "lower/lowering.h"
#include "lower/variants.h"

static Value *list_operand(Builder *b, const Op *op) {
    Value *list = op_operand(op, 0);
    if (value_dtype(list) != DT_VARIANT) {
        build_fail(b, RN_UNSUPPORTED, "its array is only chosen at run time");
    }
    return list;
}

static Value *shape_attribute(Builder *b, const Op *op) {
    const Attr *shape = op_attr(op, "element_shape");
    bool has_shape = shape && shape->kind == ATTR_SHAPE;
    return build_declared_shape(b, has_shape ? &shape->type->shape : &UNKNOWN_SHAPE);
}

static ListWrite write_mode(const Op *op) {
    return (ListWrite){op_bool(op, "grow", false), op_bool(op, "add", false)};
}

// A flow only orders ops, which their places in the block already do.
static void give_list(Builder *b, const Op *op, Value **results, Value *list) {
    for (int i = 0; i < op->result_count; i++) {
        results[i] = value_dtype(op_result(op, i)) == DT_F32 ? build_zero(b, DT_F32) : list;
    }
}

static void lower_array(Builder *b, const Op *op, Value **results) {
    Value *length = build_reshape(b, op_operand(op, 0), NO_DIMS);
    give_list(b, op, results,
              build_list_new(b, op_dtype(op, "dtype", DT_F32), length, shape_attribute(b, op)));
}

// The forward array is the last operand, and lends its length and shape.
static void lower_gradient(Builder *b, const Op *op, Value **results) {
    Value *forward = op_operand(op, op->operand_count - 1);
    Values operands =
        VALUES(list_operand(b, op), build_list_length(b, forward), build_list_shape(b, forward));
    give_list(b, op, results, build_value(b, &list_resize_op, operands, NO_ATTRS));
}

static void lower_write(Builder *b, const Op *op, Value **results) {
    give_list(b, op, results,
              build_list_set(b, list_operand(b, op), op_operand(op, 1), op_operand(op, 2),
                             write_mode(op)));
}

static void lower_scatter(Builder *b, const Op *op, Value **results) {
    give_list(b, op, results,
              build_list_scatter(b, list_operand(b, op), op_operand(op, 1), op_operand(op, 2),
                                 write_mode(op)));
}

static void lower_unpack(Builder *b, const Op *op, Value **results) {
    Value *x = op_operand(op, 1);
    Value *indices = build_iota(b, DT_I32, build_dim(b, x, 0));
    give_list(b, op, results,
              build_list_scatter(b, list_operand(b, op), indices, x, write_mode(op)));
}

static void lower_split(Builder *b, const Op *op, Value **results) {
    Value *list = list_operand(b, op);
    Value *parts =
        build_value(b, &list_split_op, VALUES(op_operand(op, 1), op_operand(op, 2)), NO_ATTRS);
    if (!write_mode(op).grow) {
        build_assert(b, build_equal(b, build_list_length(b, list), build_list_length(b, parts)),
                     NO_VALUES, "the array's size is not the number of lengths");
    }
    give_list(b, op, results, write_mode(op).add ? build_variant_add(b, list, parts) : parts);
}

static Value *lower_read(Builder *b, const Op *op) {
    Values operands = VALUES(list_operand(b, op), op_operand(op, 1), shape_attribute(b, op));
    return build_list_read(b, &list_get_op, operands, op_result(op, 0)->type).at[0];
}

static Value *lower_gather(Builder *b, const Op *op) {
    return build_list_gather(b, list_operand(b, op), op_operand(op, 1), shape_attribute(b, op),
                             op_result(op, 0)->type);
}

static Value *lower_pack(Builder *b, const Op *op) {
    Values operands = VALUES(list_operand(b, op), shape_attribute(b, op));
    return build_list_read(b, &list_stack_op, operands, op_result(op, 0)->type).at[0];
}

static void lower_concat(Builder *b, const Op *op, Value **results) {
    build_require(b, op->result_count == 2, "it must have two results");
    const Attr *rest = op_attr(op, "element_shape_except0");
    Shape shape = UNKNOWN_SHAPE;
    if (rest && rest->kind == ATTR_SHAPE && rest->type->shape.rank != RANK_UNKNOWN) {
        shape = SHAPE(SIZE_UNKNOWN);
        for (int axis = 0; axis < rest->type->shape.rank; axis++) {
            shape_push(&shape, rest->type->shape.dims[axis]);
        }
    }
    Values operands = VALUES(list_operand(b, op), build_declared_shape(b, &shape),
                             build_declared_shape(b, &SCALAR_SHAPE));
    Values both = build_list_read(b, &list_concat_op, operands, op_result(op, 0)->type);
    results[0] = both.at[0];
    results[1] = both.at[1];
}

static Value *lower_size(Builder *b, const Op *op) {
    return build_cast(b, build_list_length(b, list_operand(b, op)), DT_I32);
}

static void lower_close(Builder *b, const Op *op, Value **results) {
    give_list(b, op, results, op_operand(op, 0));
}

static Value *lower_stack(Builder *b, const Op *op) {
    return build_list_new(b, op_dtype(op, "elem_type", DT_F32), build_size(b, 0),
                          build_size(b, -1));
}

static void lower_push(Builder *b, const Op *op, Value **results) {
    Value *list = list_operand(b, op);
    results[0] = op_operand(op, 1);
    results[op->result_count - 1] =
        build_value(b, &list_push_op, VALUES(list, results[0]), NO_ATTRS);
}

static void lower_pop(Builder *b, const Op *op, Value **results) {
    build_list_pop(b, list_operand(b, op), build_size(b, -1), op_result(op, 0)->type,
                   &results[op->result_count - 1], &results[0]);
}

#define ARRAY_VERSIONS(name, role, ...)                                                            \
    {"tf.TensorArray" name, __VA_ARGS__, .variant = role},                                         \
        {"tf.TensorArray" name "V2", __VA_ARGS__, .variant = role}, {                              \
        "tf.TensorArray" name "V3", __VA_ARGS__, .variant = role                                   \
    }
#define STACK_VERSIONS(name, role, ...)                                                            \
    {"tf.Stack" name, __VA_ARGS__, .variant = role}, {                                             \
        "tf.Stack" name "V2", __VA_ARGS__, .variant = role                                         \
    }

const Lowering array_lowerings[] = {
    ARRAY_VERSIONS("", ARRAY_CREATES, .many = lower_array),
    ARRAY_VERSIONS("Grad", ARRAY_OPENS_GRADIENT, .many = lower_gradient),
    ARRAY_VERSIONS("Write", ARRAY_WRITES, .many = lower_write),
    ARRAY_VERSIONS("Scatter", ARRAY_WRITES, .many = lower_scatter),
    ARRAY_VERSIONS("Split", ARRAY_WRITES, .many = lower_split),
    ARRAY_VERSIONS("Read", ARRAY_READS, .one = lower_read),
    ARRAY_VERSIONS("Gather", ARRAY_READS, .one = lower_gather),
    ARRAY_VERSIONS("Concat", ARRAY_READS, .many = lower_concat),
    ARRAY_VERSIONS("Size", ARRAY_READS, .one = lower_size),
    ARRAY_VERSIONS("Close", ARRAY_READS, .many = lower_close),
    {"tf.TensorArrayUnpack", .many = lower_unpack, .variant = ARRAY_WRITES},
    {"tf.TensorArrayPack", lower_pack, .variant = ARRAY_READS},
    STACK_VERSIONS("", ARRAY_CREATES, .one = lower_stack),
    STACK_VERSIONS("Push", ARRAY_WRITES, .many = lower_push),
    STACK_VERSIONS("Pop", ARRAY_WRITES, .many = lower_pop),
    STACK_VERSIONS("Close", ARRAY_READS, .many = lower_close),
    {0},
};

ArrayRole array_role(const Op *op) {
    const Lowering *row = op_def(op) ? NULL : lowering_find(op);
    uintptr_t offset = (uintptr_t)row - (uintptr_t)array_lowerings;
    return row && offset < sizeof array_lowerings ? (ArrayRole)row->variant : ARRAY_NONE;
}
