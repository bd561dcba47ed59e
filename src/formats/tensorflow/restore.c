// Connects the entries of a checkpoint with the variables and tables of a graph.
#include "formats/tensorflow/restore.h"

#include "formats/tensorflow/checkpoint.h"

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

// A signature's call ends with the objects that its function captures. Those are numbered as in
// the checkpoint's own object graph, which has their keys. Fills `keys` by node.
static Status find_object_keys(Restorer *r, String encoded, Table *keys) {
    Arena *arena = r->importer->arena;
    String key = string_from("_CHECKPOINTABLE_OBJECT_GRAPH");
    if (!encoded.size || !checkpoint_has(r->checkpoint, key)) {
        return OK;
    }
    Constant *stored;
    TRY(checkpoint_read(r->checkpoint, arena, key, string_from(""), &stored));
    REQUIRE(stored->type->dtype == DT_STRING && constant_count(stored) == 1, RN_INVALID_MODEL,
            "the checkpoint's object graph is corrupt");
    Tf__TrackableObjectGraph *objects;
    Tf__SavedObjectGraph *saved;
    TRY(message_decode(arena, &tf__trackable_object_graph__descriptor,
                       *(const String *)constant_data(stored), &objects));
    TRY(message_decode(arena, &tf__saved_object_graph__descriptor, encoded, &saved));
    Table functions = {.arena = arena};
    for (size_t i = 0; i < saved->n_concrete_functions; i++) {
        table_set(&functions, string_from(saved->concrete_functions[i]->key),
                  saved->concrete_functions[i]->value);
    }
    const Table *nodes = &r->importer->graph->nodes;
    for (size_t i = 0; i < nodes->entries.count; i++) {
        const Node *call = nodes->entries.at[i].value;
        const Tf__AttrValue *f =
            call->translation ? node_def_attr(call->def, string_from("f")) : NULL;
        const Tf__SavedConcreteFunction *function =
            f && f->value_case == TF__ATTR_VALUE__VALUE_FUNC
                ? table_get(&functions, string_from(f->func->name))
                : NULL;
        size_t end = call->inputs.count;
        while (end && call->inputs.at[end - 1].index == CONTROL_EDGE) {
            end--;
        }
        for (size_t j = function ? function->n_bound_inputs : 0; j-- > 0 && end-- > 0;) {
            size_t id = (size_t)function->bound_inputs[j];
            for (size_t k = 0; id < objects->n_nodes && k < objects->nodes[id]->n_attributes; k++) {
                const Tf__SerializedTensor *tensor = objects->nodes[id]->attributes[k];
                if (strcmp(tensor->name, "VARIABLE_VALUE") == 0) {
                    table_set(keys, KEY_OF(call->inputs.at[end].node), tensor->checkpoint_key);
                }
            }
        }
    }
    return OK;
}

static Status add_global(Restorer *r, const Node *node, String key) {
    Module *module = r->importer->module;
    Arena *arena = module->arena;
    Constant *constant;
    TRY(checkpoint_read(r->checkpoint, arena, key, string_from(""), &constant), "restoring \"%s\"",
        node->name.data);
    const char *name = resource_name_of(r->importer->graph, node);
    OpSpec spec = {module->coded[OP_GLOBAL],
                   .attrs = ATTRS({"sym_name", attr_text(arena, name)},
                                  {"type", attr_type(arena, constant->type)},
                                  {"value", attr_constant(arena, constant)})};
    if (!module_find(module, string_from(name))) {
        op_insert(op_create(module, &spec), module_body(module), NULL);
    }
    return OK;
}

static bool is_variable(const Node *node) {
    return node_is(node, "VarHandleOp") || node_is(node, "VariableV2") || node_is(node, "Variable");
}

Status restore_variables(Importer *importer, Folder *folder, String saver, String objects) {
    Arena *arena = importer->arena;
    const Table *nodes = &importer->graph->nodes;
    // The variables that signatures use. The restore op's walk then marks those that it reaches.
    ARRAY(Node *) used = {0};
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
    bool has_keys = false;
    TRY(import_restore_op(&r, saver));
    for (size_t i = 0; i < used.count; i++) {
        const Node *node = used.at[i];
        if (node->visit) {
            continue;
        }
        if (!has_keys) {
            TRY(find_object_keys(&r, objects, &keys));
            has_keys = true;
        }
        const char *key = table_get(&keys, KEY_OF(node));
        if (key || (!saver.size && checkpoint_has(r.checkpoint, node->name))) {
            TRY(add_global(&r, node, key ? string_from(key) : node->name));
        }
    }
    return OK;
}
