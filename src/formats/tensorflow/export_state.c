// The variables and tables that a frozen graph can do without, or fill by itself.
#include "formats/tensorflow/export_state.h"

#include "formats/tensorflow/op_traits.h"
#include "ir/named.h"

typedef ARRAY(const Op *) Ops;

static String resource_name(const Op *handle) {
    return op_string(handle, "shared_name", "");
}

// `variables` has the handles of each name.
static Status note_handle(Op *op, void *context) {
    Table *variables = context;
    if (op_code(op) == OP_TF_VAR_HANDLE) {
        TableEntry *entry = table_entry(variables, resource_name(op));
        entry->value = entry->value ? entry->value : NEW(variables->arena, Ops);
        Ops *handles = entry->value;
        ARRAY_PUSH(variables->arena, *handles, op);
    }
    return OK;
}

// Whether the op has no effect, except on this variable.
static bool keeps_to(const Op *op, String variable) {
    if (op_code(op) == OP_TF_READ_VARIABLE || op_code(op) == OP_TF_ASSIGN_VARIABLE ||
        op_is_named(op, "tf.AssignAddVariableOp") || op_is_named(op, "tf.AssignSubVariableOp")) {
        const Op *handle = value_op(op_operand(op, 0), OP_TF_VAR_HANDLE);
        return handle && string_equal(resource_name(handle), variable);
    }
    if (strncmp(op->name->text, "tf.", strlen("tf.")) != 0 || op->region_count ||
        !op->result_count) {
        return false;
    }
    const OpTraits *traits = op_traits_find(op->name->text + strlen("tf."));
    return !traits || !traits->flags;
}

// Adds all that depends on the handles, and gives up at the first op that shows it.
static bool is_idle(Arena *arena, String variable, Ops *ops) {
    Table seen = {arena};
    for (size_t next = 0; next < ops->count; next++) {
        const Op *op = ops->at[next];
        for (int i = 0; i < op->result_count; i++) {
            FOR_EACH_USE (use, &op->results[i]) {
                const Op *user = use->op;
                if (!keeps_to(user, variable)) {
                    return false;
                }
                if (!table_get(&seen, KEY_OF(user))) {
                    table_set(&seen, KEY_OF(user), user);
                    ARRAY_PUSH(arena, *ops, user);
                }
            }
        }
    }
    return true;
}

void find_idle_variables(const Op *function, Table *idle) {
    Table variables = {idle->arena};
    status_unwind_if(op_walk((Op *)function, note_handle, &variables));
    for (size_t i = 0; i < variables.entries.count; i++) {
        Arena *scratch = arena_create(idle->arena);
        const Ops *handles = variables.entries.at[i].value;
        Ops ops = {0};
        for (size_t j = 0; j < handles->count; j++) {
            ARRAY_PUSH(scratch, ops, handles->at[j]);
        }
        if (is_idle(scratch, variables.entries.at[i].key, &ops)) {
            for (size_t j = 0; j < ops.count; j++) {
                table_set(idle, KEY_OF(ops.at[j]), ops.at[j]);
            }
        }
        arena_free(scratch);
    }
}

static bool fills(const Op *op, String table) {
    if (!op_is_named(op, "tf.LookupTableImportV2") && !op_is_named(op, "tf.InitializeTableV2")) {
        return false;
    }
    const Op *handle = op_operand(op, 0)->op;
    return handle && string_equal(resource_name(handle), table) &&
           value_op(op_operand(op, 1), OP_TF_CONST) && value_op(op_operand(op, 2), OP_TF_CONST);
}

const Op *find_table_filler(const Op *handle) {
    if (!op_is_named(handle, "tf.HashTableV2")) {
        return NULL;
    }
    FOR_EACH_OP (function, module_body(handle->module)) {
        const Op *op = op_attr(function, ENTRY_INITIALIZER) ? op_body(function, 0)->first : NULL;
        for (; op; op = op->next) {
            if (fills(op, resource_name(handle))) {
                return op;
            }
        }
    }
    return NULL;
}
