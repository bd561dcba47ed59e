// Building lists and optionals.
#include "lower/variants.h"

// The write that put the only element into a list, as the gradient of a read does; else NULL.
static const Op *only_write(const Value *list) {
    const Op *set = value_op(list, OP_LIST_SET);
    bool is_only = set && list_type_of(op_operand(set, 0)->type).is_blank;
    return is_only && !op_bool(set, "grow", false) ? set : NULL;
}

Value *build_variant_add(Builder *b, Value *x, Value *y) {
    const Op *set = only_write(y) ? only_write(y) : only_write(x);
    if (set) {
        return build_list_set(b, only_write(y) ? x : y, op_operand(set, 1), op_operand(set, 2),
                              (ListWrite){.add = true});
    }
    return build_value(b, &variant_add_op, VALUES(x, y), NO_ATTRS);
}

Value *build_variant_zeros(Builder *b, Value *x) {
    return build_value(b, &variant_zeros_op, VALUES(x), NO_ATTRS);
}

Value *build_placeholder(Builder *b, const Type *type) {
    if (type->dtype == DT_VARIANT) {
        const Type *element = list_type_of(type).element;
        return element ? build_list_new(b, element->dtype, build_size(b, 0),
                                        build_declared_shape(b, &element->shape))
                       : build_optional(b, build_zero(b, DT_BOOL), NO_VALUES);
    }
    Shape shape = type->shape.rank == RANK_UNKNOWN ? SCALAR_SHAPE : type->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = size_is_known(shape.dims[axis]) ? shape.dims[axis] : 0;
    }
    return build_broadcast(b, build_zero(b, type->dtype), build_static_dims(b, shape));
}

Value *build_declared_shape(Builder *b, const Shape *shape) {
    if (shape->rank == RANK_UNKNOWN) {
        return build_size(b, -1);
    }
    int64_t sizes[MAX_RANK];
    for (int axis = 0; axis < shape->rank; axis++) {
        sizes[axis] = size_is_known(shape->dims[axis]) ? shape->dims[axis] : -1;
    }
    return build_tensor(b, DT_I64, SHAPE(shape->rank), sizes);
}

Value *build_list_shape(Builder *b, Value *list) {
    const Type *element = list_type_of(list->type).element;
    if (!element || element->shape.rank == RANK_UNKNOWN || shape_is_static(&element->shape)) {
        return build_declared_shape(b, element ? &element->shape : &UNKNOWN_SHAPE);
    }
    return build_value(b, &list_shape_op, VALUES(list),
                       ATTRS({"rank", attr_int(b->arena, element->shape.rank)}));
}

Value *build_list_new(Builder *b, DType dtype, Value *length, Value *shape) {
    return build_value(b, &list_new_op, VALUES(length, shape),
                       ATTRS({"dtype", attr_dtype(b->arena, dtype)}));
}

Value *build_list_length(Builder *b, Value *list) {
    Size length = list_type_of(list->type).length;
    return size_is_known(length) ? build_size(b, length)
                                 : build_value(b, &list_length_op, VALUES(list), NO_ATTRS);
}

Value *build_list_resize(Builder *b, Value *list, Value *length) {
    return build_value(b, &list_resize_op, VALUES(list, length, build_size(b, -1)), NO_ATTRS);
}

static Value *build_write(Builder *b, const OpDef *def, Values operands, ListWrite how) {
    return build_value(b, def, operands,
                       ATTRS({"grow", attr_bool(how.grow)}, {"add", attr_bool(how.add)}));
}

Value *build_list_set(Builder *b, Value *list, Value *index, Value *x, ListWrite how) {
    return build_write(b, &list_set_op, VALUES(list, index, x), how);
}

// Whether the indices are 0, 1, ... length - 1.
static bool counts_up_to(const Value *indices, Size length) {
    if (value_rank(indices) != 1 || !size_same(value_size(indices, 0), length)) {
        return false;
    }
    Constant *constant = value_constant(indices);
    for (int64_t i = 0; constant && i < length; i++) {
        if (element_get_int(value_dtype(indices), constant_data(constant), (size_t)i) != i) {
            return false;
        }
    }
    return constant || value_op(indices, OP_IOTA);
}

Value *build_list_scatter(Builder *b, Value *list, Value *indices, Value *x, ListWrite how) {
    ListType type = list_type_of(list->type);
    if (type.is_blank && type.element->dtype == value_dtype(x) && value_rank(x) > 0 &&
        counts_up_to(indices, type.length) && size_same(value_size(x, 0), type.length)) {
        return build_value(b, &list_from_tensor_op, VALUES(x), NO_ATTRS);
    }
    return build_write(b, &list_scatter_op, VALUES(list, indices, x), how);
}

Values build_list_read(Builder *b, const OpDef *def, Values operands, const Type *declared) {
    Type plain = {.dtype = declared->dtype, .shape = declared->shape};
    if (plain.dtype == DT_VARIANT && def != &list_stack_op) {
        plain.shape = SCALAR_SHAPE;
    }
    const Attr *type = attr_type(b->arena, type_without_symbols(b->arena, &plain));
    Values results = build_op(b, def, operands, ATTRS({"type", type}), def->results);
    if (value_rank(results.at[0]) == RANK_UNKNOWN) {
        build_needs_shapes(b, "the rank of the list's elements is not known");
    }
    return results;
}

Value *build_list_gather(Builder *b, Value *list, Value *indices, Value *shape,
                         const Type *declared) {
    if (!counts_up_to(indices, list_type_of(list->type).length)) {
        list = build_value(b, &list_select_op, VALUES(list, indices), NO_ATTRS);
    }
    return build_list_read(b, &list_stack_op, VALUES(list, shape), declared).at[0];
}

void build_list_pop(Builder *b, Value *list, Value *shape, const Type *declared, Value **rest,
                    Value **last) {
    Value *index = build_sub(b, build_list_length(b, list), build_size(b, 1));
    *last = build_list_read(b, &list_get_op, VALUES(list, index, shape), declared).at[0];
    *rest = build_list_resize(b, list, index);
}

Value *build_optional(Builder *b, Value *has_value, Values components) {
    Value **operands = NEW_ARRAY(b->arena, Value *, components.count + 1);
    operands[0] = has_value;
    for (size_t i = 0; i < components.count; i++) {
        operands[i + 1] = components.at[i];
    }
    return build_value(b, &optional_op, (Values){operands, components.count + 1}, NO_ATTRS);
}

Value *build_truth(Builder *b, Value *x) {
    if (value_rank(x) > 0) {
        Dims dims = build_dims(b, x);
        return build_less(b, build_size(b, 0), build_dims_product(b, dims, 0, dims.rank));
    }
    if (value_dtype(x) == DT_BOOL) {
        return x;
    }
    return build_binary(b, SCALAR_NOT_EQUAL, x, build_zero(b, value_dtype(x)));
}
