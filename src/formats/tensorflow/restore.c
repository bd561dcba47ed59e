// Connects the entries of a checkpoint with the variables and tables of a graph.
#include "formats/tensorflow/restore.h"

#include "formats/tensorflow/checkpoint.h"

enum { OBJECTS_NODE = 1, SAVED_FUNCTION = 2, ENTRY_KEY_FIELD = 1, ENTRY_VALUE_FIELD = 2 };

typedef ARRAY(Node *) Nodes;
typedef ARRAY(String) Objects; // encoded

typedef struct Restorer {
    Importer *importer;
    Checkpoint *checkpoint;
} Restorer;

// Element `index` of a constant vector of strings.
static Status string_operand(const Op *op, int operand, int index, String *string) {
    const Op *source = value_op(op_operand(op, operand), OP_TF_CONST);
    Constant *strings = source ? op_require_attr(source, "value", ATTR_CONSTANT)->constant : NULL;
    REQUIRE(strings && strings->type->dtype == DT_STRING && index < constant_count(strings),
            RN_UNSUPPORTED, "node \"%s\" does not name what it restores", op_label(op));
    *string = ((const String *)constant_data(strings))[index];
    return OK;
}

// The op stays for results of types that we cannot read, and is refused only if they are needed.
static Status replace_restore(Op *op, void *context) {
    const Restorer *r = context;
    Module *module = op->module;
    if (op_code(op) != OP_TF_RESTORE) {
        return OK;
    }
    bool all = true;
    for (int i = 0; i < op->result_count; i++) {
        Value *result = &op->results[i];
        if (!dtype_is_plain(value_dtype(result)) && value_dtype(result) != DT_STRING) {
            all = false;
            continue;
        }
        String key;
        String slice;
        Constant *constant;
        TRY(string_operand(op, 1, i, &key));
        TRY(string_operand(op, 2, i, &slice));
        TRY(checkpoint_read(r->checkpoint, module->arena, key, slice, &constant),
            "restoring \"%.*s\"", STRING_ARGS(key));
        REQUIRE(constant->type->dtype == value_dtype(result), RN_INVALID_MODEL,
                "the checkpoint holds \"%.*s\" as %s, but the graph wants %s", STRING_ARGS(key),
                dtype_name(constant->type->dtype), dtype_name(value_dtype(result)));
        Op *made = op_create(
            module, &(OpSpec){module->coded[OP_TF_CONST], op->location,
                              .result_types = &constant->type, .result_count = 1,
                              .attrs = ATTRS({"value", attr_constant(module->arena, constant)})});
        op_insert(made, op->block, op);
        value_replace(result, made->results);
    }
    if (all) {
        op_erase(op);
    }
    return OK;
}

static Status import_restore_op(Restorer *r, String encoded) {
    Importer *importer = r->importer;
    Tf__SaverDef *saver;
    TRY(message_decode(importer->arena, &tf__saver_def__descriptor, encoded, &saver));
    if (!*saver->restore_op_name) {
        return OK;
    }
    Port target = {"", arena_printf(importer->arena, "^%s", saver->restore_op_name)};
    Block *body = module_body(importer->module);
    Op *before = body->last;
    TRY(import_initializer(importer, "restore.",
                           &(Cut){.fetches = {&target, 1}, .blanks_placeholders = true}));
    for (Op *function = before ? before->next : body->first; function; function = function->next) {
        TRY(op_walk(function, replace_restore, r));
    }
    return OK;
}

static Status read_objects(Restorer *r, Objects *objects) {
    Arena *arena = r->importer->arena;
    String key = string_from("_CHECKPOINTABLE_OBJECT_GRAPH");
    if (!checkpoint_has(r->checkpoint, key)) {
        return OK;
    }
    Constant *stored;
    TRY(checkpoint_read(r->checkpoint, arena, key, string_from(""), &stored));
    bool is_text = stored->type->dtype == DT_STRING && constant_count(stored) == 1;
    Wire wire = wire_from(is_text ? *(const String *)constant_data(stored) : (String){0});
    for (WireField field; wire_next(&wire, &field);) {
        if (field.number == OBJECTS_NODE) {
            ARRAY_PUSH(arena, *objects, field.bytes);
        }
    }
    REQUIRE(is_text && !wire.damaged, RN_INVALID_MODEL, "the checkpoint's object graph is corrupt");
    return OK;
}

static Status add_call_keys(const Node *call, String encoded, Objects objects, Table *keys) {
    Tf__SavedConcreteFunction *function;
    TRY(message_decode(keys->arena, &tf__saved_concrete_function__descriptor, encoded, &function));
    size_t end = call->inputs.count;
    while (end && call->inputs.at[end - 1].index == CONTROL_EDGE) {
        end--;
    }
    for (size_t i = function->n_bound_inputs; i-- > 0 && end-- > 0;) {
        size_t id = (size_t)function->bound_inputs[i];
        const Node *captured = call->inputs.at[end].node;
        if (id >= objects.count || table_get(keys, KEY_OF(captured))) {
            continue;
        }
        Tf__TrackableObject *object;
        TRY(message_decode(keys->arena, &tf__trackable_object__descriptor, objects.at[id],
                           &object));
        for (size_t j = 0; j < object->n_attributes; j++) {
            if (strcmp(object->attributes[j]->name, "VARIABLE_VALUE") == 0) {
                table_set(keys, KEY_OF(captured), object->attributes[j]->checkpoint_key);
            }
        }
    }
    return OK;
}

// A signature's call ends with the objects that its function captures. Those are numbered as in
// the checkpoint's own object graph, which has their keys. Fills `keys` by node.
static Status find_object_keys(Restorer *r, String saved_objects, Table *keys) {
    Arena *arena = r->importer->arena;
    Objects objects = {0};
    TRY(saved_objects.size ? read_objects(r, &objects) : OK);
    Table functions = {.arena = arena};
    Wire wire = wire_from(saved_objects);
    for (WireField field; wire_next(&wire, &field);) {
        if (field.number == SAVED_FUNCTION) {
            String value = wire_find(field.bytes, ENTRY_VALUE_FIELD);
            table_set(&functions, wire_find(field.bytes, ENTRY_KEY_FIELD),
                      arena_copy(arena, &value, sizeof value));
        }
    }
    const Table *nodes = &r->importer->graph->nodes;
    for (size_t i = 0; objects.count && i < nodes->entries.count; i++) {
        const Node *call = nodes->entries.at[i].value;
        const Tf__AttrValue *f =
            call->translation ? node_def_attr(call->def, string_from("f")) : NULL;
        const String *function = f && f->value_case == TF__ATTR_VALUE__VALUE_FUNC
                                     ? table_get(&functions, string_from(f->func->name))
                                     : NULL;
        TRY(function ? add_call_keys(call, *function, objects, keys) : OK);
    }
    return OK;
}

static Status read_variable(Restorer *r, const Node *node, String key, Constant **constant) {
    TRY(checkpoint_read(r->checkpoint, r->importer->module->arena, key, string_from(""), constant),
        "restoring \"%s\"", node->name.data);
    return OK;
}

static void add_global(Restorer *r, const Node *node, Constant *constant) {
    Module *module = r->importer->module;
    Arena *arena = module->arena;
    const char *name = resource_name_of(r->importer->graph, node);
    OpSpec spec = {module->coded[OP_GLOBAL],
                   .attrs = ATTRS({"sym_name", attr_text(arena, name)},
                                  {"type", attr_type(arena, constant->type)},
                                  {"value", attr_constant(arena, constant)})};
    if (!module_find(module, string_from(name))) {
        op_insert(op_create(module, &spec), module_body(module), NULL);
    }
}

static bool is_declared_as(const Node *node, const Type *type) {
    const Tf__AttrValue *dtype = node_def_attr(node->def, string_from("dtype"));
    const Tf__AttrValue *shape = node_def_attr(node->def, string_from("shape"));
    if (!dtype || dtype->value_case != TF__ATTR_VALUE__VALUE_TYPE || !shape ||
        shape->value_case != TF__ATTR_VALUE__VALUE_SHAPE) {
        return false;
    }
    Type declared = type_from_proto(dtype->type, shape_from_proto(shape->shape));
    return type_equal(&declared, type);
}

// The restore op has several nodes for each variable, and is often larger than the model. It is not
// needed where all resources are variables, and the object graph leads each to a value that fits.
static bool restore_by_objects(Restorer *r, Nodes used, const Table *keys) {
    Constant **values = NEW_ARRAY(r->importer->arena, Constant *, used.count);
    bool all = used.count == r->importer->resource_count;
    for (size_t i = 0; all && i < used.count; i++) {
        const char *key = table_get(keys, KEY_OF(used.at[i]));
        Status status = key ? read_variable(r, used.at[i], string_from(key), &values[i]) : OK;
        all = key && !status && is_declared_as(used.at[i], values[i]->type);
        rn_status_free(status); // the restore op meets it again
    }
    for (size_t i = 0; all && i < used.count; i++) {
        add_global(r, used.at[i], values[i]);
    }
    return all;
}

static bool is_variable(const Node *node) {
    return node_is(node, "VarHandleOp") || node_is(node, "VariableV2") || node_is(node, "Variable");
}

Status restore_variables(Importer *importer, Folder *folder, String saver, String objects) {
    Arena *arena = importer->arena;
    const Table *nodes = &importer->graph->nodes;
    // The variables that signatures use. The restore op's walk then marks those that it reaches.
    Nodes used = {0};
    for (size_t i = 0; i < nodes->entries.count; i++) {
        Node *node = nodes->entries.at[i].value;
        if (node->translation && is_variable(node)) {
            ARRAY_PUSH(arena, used, node);
            node->visit = NULL;
        }
    }
    Restorer r = {importer};
    Status status = checkpoint_open(folder->arena, folder, &r.checkpoint);
    if (status && rn_status_code(status) == RN_NOT_FOUND) {
        if (used.count && saver.size) {
            return status_wrap(status, "the model's variables cannot be restored");
        }
        rn_status_free(status);
        return OK;
    }
    TRY(status);
    Table keys = {.arena = arena};
    TRY(used.count ? find_object_keys(&r, objects, &keys) : OK);
    if (objects.size && restore_by_objects(&r, used, &keys)) {
        return OK;
    }
    TRY(import_restore_op(&r, saver));
    for (size_t i = 0; i < used.count; i++) {
        const Node *node = used.at[i];
        const char *key = table_get(&keys, KEY_OF(node));
        if (!node->visit && (key || (!saver.size && checkpoint_has(r.checkpoint, node->name)))) {
            Constant *value;
            TRY(read_variable(&r, node, key ? string_from(key) : node->name, &value));
            add_global(&r, node, value);
        }
    }
    return OK;
}
