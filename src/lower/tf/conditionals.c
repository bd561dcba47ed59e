// The small ops that go with conditionals: optionals, conditions, and stand-ins for other branches.
#include "lower/lowering.h"
#include "lower/variants.h"

static Value *lower_optional(Builder *b, const Op *op) {
    return build_optional(b, build_scalar(b, DT_BOOL, op->operand_count > 0), op_operands(op, 0));
}

// Its components are those that the type declares, so that it fits where a full one would.
static Value *lower_no_value(Builder *b, const Op *op) {
    const Type *declared = op_result(op, 0)->type;
    Value **components = NEW_ARRAY(b->arena, Value *, declared->part_count);
    size_t count = (size_t)declared->part_count;
    for (size_t i = 0; i < count; i++) {
        const Type *part = declared->parts[i];
        if (part->dtype <= DT_STRING && shape_is_static(&part->shape)) {
            components[i] = build_placeholder(b, part);
        } else {
            count = 0;
        }
    }
    return build_optional(b, build_zero(b, DT_BOOL), (Values){components, count});
}

static Value *lower_has_value(Builder *b, const Op *op) {
    return build_value(b, &optional_has_op, op_operands(op, 0), NO_ATTRS);
}

// Branches put values of different types into one optional, so often only `output_shapes` tells.
static void lower_get_value(Builder *b, const Op *op, Value **results) {
    const Attr *shapes = op_attr(op, "output_shapes");
    size_t stated = shapes && shapes->kind == ATTR_ARRAY ? shapes->array.count : 0;
    for (int i = 0; i < op->result_count; i++) {
        Type plain = {.dtype = op_result(op, i)->type->dtype,
                      .shape = op_result(op, i)->type->shape};
        if ((size_t)i < stated && shapes->array.at[i]->kind == ATTR_SHAPE) {
            shape_refine(&plain.shape, &shapes->array.at[i]->type->shape);
        }
        results[i] = build_value(b, &optional_get_op, op_operands(op, 0),
                                 ATTRS({"index", attr_int(b->arena, i)},
                                       {"type", attr_type(b->arena, type_copy(b->arena, &plain))}));
        if (value_rank(results[i]) == RANK_UNKNOWN) {
            build_needs_shapes(b, "the rank of the optional's value is not known");
        }
    }
}

static Value *lower_to_bool(Builder *b, const Op *op) {
    return build_truth(b, op_operand(op, 0));
}

static Value *lower_fake_param(Builder *b, const Op *op) {
    const Shape *shape = &op_require_attr(op, "shape", ATTR_SHAPE)->type->shape;
    return build_placeholder(b, type_tensor(b->arena, op_result(op, 0)->type->dtype, *shape));
}

// Which branch of a Case suits this device; past the last name, the default one.
static Value *lower_device_index(Builder *b, const Op *op) {
    const Attr *names = op_require_attr(op, "device_names", ATTR_ARRAY);
    size_t index = 0;
    while (index < names->array.count && !(names->array.at[index]->kind == ATTR_STRING &&
                                           string_is(names->array.at[index]->string, "CPU"))) {
        index++;
    }
    return build_scalar(b, DT_I32, (double)index);
}

const Lowering conditional_lowerings[] = {
    {"tf.OptionalNone", lower_no_value},
    {"tf.OptionalFromValue", lower_optional},
    {"tf.OptionalHasValue", lower_has_value},
    {"tf.OptionalGetValue", .many = lower_get_value},
    {"tf.ToBool", lower_to_bool},
    {"tf.DeviceIndex", lower_device_index},
    {"tf.FakeParam", lower_fake_param},
    {0},
};
