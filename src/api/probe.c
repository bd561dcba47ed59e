// Loading a model with its inner tensors as further outputs.
#include "api/probe.h"

#include "api/model.h"
#include "api/owned.h"

// Keeps the names of inner tensors apart from those of the signature's outputs.
#define PREFIX "inner/"

typedef struct Probing {
    Arena *arena;
    ARRAY(const char *) names;
} Probing;

static void expose_tensors(Probing *probing, Op *function) {
    Arena *arena = function->module->arena;
    Block *body = op_body(function, 0);
    const Attr *own = op_require_attr(function, ENTRY_OUTPUTS, ATTR_ARRAY);
    ARRAY(const Attr *) names = {0};
    ARRAY(Value *) values = {0};
    for (int i = 0; i < body->last->operand_count && (size_t)i < own->array.count; i++) {
        ARRAY_PUSH(arena, names, own->array.at[i]);
        ARRAY_PUSH(arena, values, op_operand(body->last, i));
    }
    Table seen = {arena};
    FOR_EACH_OP (op, body) {
        for (int i = 0; op->operand_count && op->location.name && i < op->result_count; i++) {
            Value *value = &op->results[i];
            const char *name = arena_printf(probing->arena, i ? PREFIX "%s:%d" : PREFIX "%s",
                                            op->location.name, i);
            if (value->uses && dtype_is_plain(value_dtype(value)) &&
                !table_get(&seen, string_from(name))) {
                table_set(&seen, string_from(name), value);
                ARRAY_PUSH(arena, names, attr_text(arena, name));
                ARRAY_PUSH(arena, values, value);
                ARRAY_PUSH(probing->arena, probing->names, name + strlen(PREFIX));
            }
        }
    }
    op_set_operands(body->last, VALUES_OF(values));
    op_set_attr(function, ENTRY_OUTPUTS, attr_array(arena, names.at, names.count));
    function_update_type(function);
}

static Status expose_all(rn_model *model, void *probing) {
    FOR_EACH_OP (op, module_body(model->module)) {
        if (op_code(op) == OP_FUNC && op_attr(op, ENTRY_KEY) && !op_attr(op, ENTRY_FAULT)) {
            expose_tensors(probing, op);
        }
    }
    return OK;
}

Status probe_load(Arena *arena, const char *path, const rn_options *options, Probed *probed) {
    Probing probing = {arena};
    rn_model *model = NULL;
    TRY(model_load_edited(path, options, expose_all, &probing, &model));
    arena_own_model(arena, model);
    TRY(rn_model_find_signature(model, NULL, &probed->signature));
    TRY(rn_session_create(model, &probed->session));
    arena_own_session(arena, probed->session);
    probed->inner = (rn_names){probing.names.at, probing.names.count};
    return OK;
}

bool probe_find(const Probed *probed, const char *name, size_t *output) {
    // The outputs are sorted by name.
    size_t low = 0;
    for (size_t high = probed->signature->output_count; low < high;) {
        *output = (low + high) / 2;
        const char *other = probed->signature->outputs[*output].name;
        int order = strncmp(other, PREFIX, strlen(PREFIX));
        order = order ? order : strcmp(other + strlen(PREFIX), name);
        if (order == 0) {
            return true;
        }
        low = order < 0 ? *output + 1 : low;
        high = order < 0 ? high : *output;
    }
    return false;
}
