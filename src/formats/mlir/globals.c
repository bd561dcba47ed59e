// The variables and assets of the tf_saved_model and ml_program dialects, as handles to globals.
#include "formats/mlir/parts.h"

static Op *insert(Op *before, const char *name, Values operands, const Type *result,
                  AttrList attrs) {
    Module *module = before->module;
    Op *op = op_create(module, &(OpSpec){module_name(module, string_from(name)), before->location,
                                         operands, &result, result ? 1 : 0, attrs});
    op_insert(op, before->block, before);
    return op;
}

static Value *insert_handle(Op *before, const Op *global) {
    Arena *arena = before->module->arena;
    const Type **parts = NEW(arena, const Type *);
    *parts = op_require_attr(global, "type", ATTR_TYPE)->type;
    Type handle = {TYPE_TENSOR, DT_RESOURCE, .parts = parts, .part_count = 1};
    return insert(before, "tf.VarHandleOp", NO_VALUES, type_copy(arena, &handle),
                  ATTRS({"shared_name", op_require_attr(global, "sym_name", ATTR_STRING)}))
        ->results;
}

static Value *insert_read(Op *before, const Op *global, const Type *type) {
    return insert(before, "tf.ReadVariableOp", VALUES(insert_handle(before, global)), type,
                  NO_ATTRS)
        ->results;
}

static Status find_global(Module *module, const Attr *name, const Op **global) {
    REQUIRE(name->kind == ATTR_SYMBOL, RN_INVALID_MODEL, "a global is named by a symbol");
    *global = module_find(module, name->string);
    REQUIRE(*global &&
                (op_code(*global) == OP_GLOBAL || op_is_named(*global, "tf_saved_model.asset")),
            RN_INVALID_MODEL, "@%s is not a global or an asset", name->string.data);
    return OK;
}

static Status make_global(Op *op) {
    const Attr *value = op_attr(op, "value");
    const Attr *type = op_require_attr(op, "type", ATTR_TYPE);
    REQUIRE(type->type->kind == TYPE_TENSOR && (!value || value->kind == ATTR_CONSTANT),
            RN_UNSUPPORTED, "the global @%s is not a dense tensor",
            op_string(op, "sym_name", "").data);
    REQUIRE(!value || type_compatible(value->constant->type, type->type), RN_INVALID_MODEL,
            "the value of @%s does not have its type", op_string(op, "sym_name", "").data);
    const Attr *name = op_require_attr(op, "sym_name", ATTR_STRING);
    op->name = op->module->coded[OP_GLOBAL];
    op->attrs = NO_ATTRS;
    op_set_attr(op, "sym_name", name);
    op_set_attr(op, "type", type);
    op_set_attr(op, "value", value);
    return OK;
}

static Status convert_access(Op *op, void *context) {
    (void)context;
    bool is_store = op_is_named(op, "ml_program.global_store");
    if (!is_store && !op_is_named(op, "ml_program.global_load") &&
        !op_is_named(op, "ml_program.global_load_const")) {
        return OK;
    }
    const Op *global = NULL;
    TRY(find_global(op->module, op_require_attr(op, "global", ATTR_SYMBOL), &global));
    if (is_store) {
        insert(op, "tf.AssignVariableOp", VALUES(insert_handle(op, global), op_operand(op, 0)),
               NULL, NO_ATTRS);
        op_replace(op, NO_VALUES);
    } else {
        op_replace(op, VALUES(insert_read(op, global, op_result(op, 0)->type)));
    }
    return OK;
}

static Value *insert_asset(Op *before, const Op *asset) {
    Arena *arena = before->module->arena;
    String name = op_string(asset, "filename", "");
    const Type *type = type_tensor(arena, DT_STRING, SCALAR_SHAPE);
    const Attr *value = attr_constant(arena, constant_copy(arena, type, &name));
    return insert(before, "tf.Const", NO_VALUES, type, ATTRS({"value", value}))->results;
}

static Status bind_arguments(Op *function) {
    Arena *arena = function->module->arena;
    Block *body = op_body(function, 0);
    const Attr *dicts = op_attr(function, "arg_attrs");
    if (!dicts || dicts->kind != ATTR_ARRAY || dicts->array.count != body->arguments.count) {
        return OK;
    }
    const Attr **kept = NEW_ARRAY(arena, const Attr *, dicts->array.count);
    Op *first = body->first;
    size_t count = 0;
    for (size_t i = 0; i < dicts->array.count; i++) {
        Value *argument = body->arguments.at[i];
        const Attr *name = attrs_find(dicts->array.at[i]->dict, "tf_saved_model.bound_input");
        if (!name) {
            kept[count] = dicts->array.at[i];
            argument->index = (int)count;
            body->arguments.at[count++] = argument;
            continue;
        }
        const Op *global = NULL;
        TRY(find_global(function->module, name, &global));
        value_replace(argument, op_code(global) != OP_GLOBAL ? insert_asset(first, global)
                                : value_dtype(argument) == DT_RESOURCE
                                    ? insert_handle(first, global)
                                    : insert_read(first, global, argument->type));
    }
    if (count < body->arguments.count) {
        body->arguments.count = count;
        op_set_attr(function, "arg_attrs", attr_array(arena, kept, count));
        op_set_attr(function, "tf._input_shapes", NULL);
        function_update_type(function);
    }
    return OK;
}

Status mlir_bind_globals(Module *module) {
    Block *body = module_body(module);
    FOR_EACH_OP (op, body) {
        if (op_is_named(op, "tf_saved_model.global_tensor") ||
            op_is_named(op, "ml_program.global")) {
            TRY(make_global(op));
        }
    }
    FOR_EACH_OP (op, body) {
        if (op_code(op) == OP_FUNC && op->region_count == 1 && op->regions->first &&
            op->regions->first->first) {
            TRY(bind_arguments(op));
        }
    }
    FOR_EACH_OP (op, body) {
        if (op_is_named(op, "tf_saved_model.asset")) {
            op_erase(op);
        }
    }
    return op_walk(module->root, convert_access, NULL);
}
