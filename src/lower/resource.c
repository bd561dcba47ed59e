// Handles to variables and tables.
#include "lower/resource.h"

#include "ops/variants/variant.h"

Value *build_handle(Builder *b, String name) {
    return build_value(b, &handle_op, NO_VALUES, ATTRS({"name", attr_string(b->arena, name)}));
}

Value *build_handle_of(Builder *b, const Op *op) {
    String name = op_string(op, "shared_name", "");
    return build_handle(b, name.size ? name : string_from(op_label(op)));
}

String resource_name(Builder *b, Value *handle) {
    const Op *op = value_op(handle, OP_HANDLE);
    if (!op) {
        build_fail(b, RN_UNSUPPORTED, "its variable or table is only chosen at run time");
    }
    return op_string(op, "name", "");
}

static const Type *variable_type(Builder *b, String name) {
    const Op *global = module_find(b->module, name);
    if (!global || op_code(global) != OP_GLOBAL) {
        build_fail(b, RN_INVALID_MODEL, "variable \"%s\" has no value", name.data);
    }
    return op_require_attr(global, "type", ATTR_TYPE)->type;
}

Value *build_resource_read(Builder *b, Value *handle) {
    String name = resource_name(b, handle);
    const Type *type = variable_type(b, name);
    if (type->shape.rank == RANK_UNKNOWN) {
        build_fail(b, RN_UNSUPPORTED, "the rank of variable \"%s\" is not fixed", name.data);
    }
    return build_variable_read(b, name, type);
}

void build_resource_write(Builder *b, Value *handle, Value *value) {
    String name = resource_name(b, handle);
    const Type *type = variable_type(b, name);
    if (type->dtype == DT_VARIANT) {
        build_fail(b, RN_UNSUPPORTED, "variable \"%s\" holds a list or an optional", name.data);
    }
    build_require(
        b, type->dtype == value_dtype(value) && shape_compatible(&type->shape, value_shape(value)),
        "variable \"%s\" of %s cannot hold %s", name.data, describe_type(type).text,
        describe_type(value->type).text);
    build_variable_write(b, name, value);
}
