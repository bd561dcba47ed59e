// The `resource-variables` pass: turns TensorFlow 1's variables, which ops take by reference, into
// resource variables.
#include "passes/tidy/tidy.h"

static bool is_handle(const Value *value) {
    return value_op(value, OP_TF_VAR_HANDLE) && value->op->mark;
}

static OpName *name_of(Module *module, const char *name) {
    return module_name(module, string_from(name));
}

static Op *insert_before(Op *op, OpName *name, Values operands, AttrList attrs, Values like) {
    return tidy_insert(op->block, op, (OpSpec){name, op->location, operands, .attrs = attrs}, like);
}

// The handle's mark is the type of what it holds.
static void replace_variable(Op *op) {
    Arena *arena = op->module->arena;
    const Type *held = op_result(op, 0)->type;
    Op *handle = insert_before(op, op->module->coded[OP_TF_VAR_HANDLE], NO_VALUES, op->attrs,
                               VALUES(&(Value){type_tensor(arena, DT_RESOURCE, SCALAR_SHAPE)}));
    op_set_attr(handle, "dtype", attr_dtype(arena, held->dtype));
    const Attr *shape = op_attr(op, "shape");
    // The oldest form cannot tell a scalar from an unknown shape.
    if (op_code(op) == OP_TF_VARIABLE && shape && shape->kind == ATTR_SHAPE &&
        shape->type->shape.rank == 0) {
        op_set_attr(handle, "shape", NULL);
    }
    handle->mark = (void *)type_tensor(arena, held->dtype, held->shape);
    op_replace(op, op_results(handle));
}

static void read_operand(Op *op, int index) {
    Value *handle = op_operand(op, index);
    Op *read = insert_before(op, op->module->coded[OP_TF_READ_VARIABLE], VALUES(handle), NO_ATTRS,
                             VALUES(&(Value){handle->op->mark}));
    op_set_operand(op, index, read->results);
}

static OpName *resource_form(const Op *op) {
    static const char *const renamed[][2] = {
        {"tf.Assign", "tf.AssignVariableOp"},
        {"tf.AssignAdd", "tf.AssignAddVariableOp"},
        {"tf.AssignSub", "tf.AssignSubVariableOp"},
        {"tf.IsVariableInitialized", "tf.VarIsInitializedOp"},
        {"tf.RefIdentity", "tf.Identity"},
    };
    for (size_t i = 0; i < COUNT_OF(renamed); i++) {
        if (strcmp(op->name->text, renamed[i][0]) == 0) {
            return name_of(op->module, renamed[i][1]);
        }
    }
    return name_of(op->module, arena_printf(op->module->arena, "tf.Resource%s",
                                            op->name->text + strlen("tf.")));
}

// An op that gives its reference back now gives nothing, and its users take the handle.
static void replace_writer(Op *op, unsigned traits) {
    OpName *name = resource_form(op);
    Value *handle = op_operand(op, 0);
    if (!(traits & TRAIT_GIVES_REF)) {
        op->name = name;
        return;
    }
    if (name->code == OP_TF_ASSIGN_VARIABLE && !op_bool(op, "validate_shape", true)) {
        op_set_attr(handle->op, "shape", NULL);
    }
    if (name->code != OP_TF_IDENTITY) {
        insert_before(op, name, op_operands(op, 0), op->attrs, NO_VALUES);
    }
    op_replace(op, VALUES(handle));
}

static Status convert(Op *op, void *context) {
    (void)context;
    op->mark = NULL;
    if (op_code(op) == OP_TF_VARIABLE || op_code(op) == OP_TF_VARIABLE_V2) {
        replace_variable(op);
        return OK;
    }
    unsigned traits = op->operand_count && is_handle(op_operand(op, 0)) ? op_traits(op) : 0;
    bool is_writer = traits & TRAIT_TAKES_REF;
    // An optimizer's step writes the slots that follow its variable, too.
    bool by_handle = is_writer;
    for (int i = 0; i < op->operand_count; i++) {
        bool handle = is_handle(op_operand(op, i));
        by_handle = by_handle && handle && (i == 0 || strstr(op->name->text, "Apply"));
        if (handle && !by_handle) {
            read_operand(op, i);
        }
    }
    if (is_writer) {
        replace_writer(op, traits);
    }
    return OK;
}

static Status convert_function(PassContext *context, Op *function, void *unused) {
    (void)context;
    return op_walk(function, convert, unused);
}

static Status convert_variables(PassContext *context) {
    return tidy_functions(context, true, convert_function, NULL);
}

const Pass resource_variables_pass = {"resource-variables",
                                      "turn TensorFlow 1's variables into resource variables",
                                      convert_variables};
