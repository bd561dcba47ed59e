// Feeding and fetching named tensors of MLIR text. A tensor is known by the name that a signature
// gives it, or by its op's location and its number: "dense/Relu:0".
#include "formats/mlir/parts.h"

#include <stdlib.h>

typedef struct Cut {
    Arena *scratch;
    Op *function;
    Op *graph;    // the executor graph that is the function's whole body, if it is so
    Block *nodes; // the block of the one or the other
    Table ports, ops;
    ARRAY(Op *) pending;
    bool is_unfed; // what was last looked at needs an input that is not fed
} Cut;

// The marks of ops and values.
static char needed, unfed;

static void note_ports(Cut *cut, const char *attr, Values values) {
    const Attr *names = op_attr(cut->function, attr);
    for (size_t i = 0; names && names->kind == ATTR_ARRAY && i < names->array.count; i++) {
        if (i < values.count && names->array.at[i]->kind == ATTR_STRING) {
            Value *value = values.at[i];
            bool leaves_graph = cut->graph && value->op == cut->graph;
            table_set(&cut->ports, names->array.at[i]->string,
                      leaves_graph ? op_operand(cut->nodes->last, value->index) : value);
        }
    }
}

static Cut begin_cut(Arena *scratch, Op *function) {
    Block *body = op_body(function, 0);
    Cut cut = {scratch, function, NULL, body, {scratch}, {scratch}};
    if (op_code(body->first) == OP_EXECUTOR_GRAPH && body->first->next == body->last &&
        op_body(body->first, 0)->last) {
        cut.graph = body->first;
        cut.nodes = op_body(cut.graph, 0);
    }
    note_ports(&cut, ENTRY_OUTPUT_TENSORS, op_operands(body->last, 0));
    note_ports(&cut, ENTRY_INPUT_TENSORS, VALUES_OF(body->arguments));
    note_ports(&cut, ENTRY_OUTPUTS, op_operands(body->last, 0));
    note_ports(&cut, ENTRY_INPUTS, VALUES_OF(body->arguments));
    FOR_EACH_OP (op, cut.nodes) {
        const Op *named = op_code(op) == OP_EXECUTOR_ISLAND ? op_body(op, 0)->first : op;
        if (named && named->location.name && op->result_count > 0) {
            table_set(&cut.ops, string_from(named->location.name), op);
        }
    }
    return cut;
}

// NULL where there is none.
static Value *find_tensor(const Cut *cut, const char *name) {
    String whole = string_from(name);
    const char *colon = strrchr(name, ':');
    char *end = NULL;
    long index = colon ? strtol(colon + 1, &end, 10) : 0;
    bool has_number = colon && end > colon + 1 && !*end && !table_get(&cut->ops, whole);
    String node = has_number ? (String){name, colon - name} : whole;
    index = has_number ? index : 0;
    Value *value = table_get(&cut->ports, whole);
    if (!value && index == 0) {
        value = table_get(
            &cut->ports, has_number ? node : string_from(arena_printf(cut->scratch, "%s:0", name)));
    }
    const Op *op = value ? NULL : table_get(&cut->ops, node);
    if (op && index >= 0 && index < op->result_count &&
        op->results[index].type->kind == TYPE_TENSOR) {
        value = &op->results[index];
    }
    return value;
}

static const char *first_missing(const Cut *cut, rn_names names) {
    for (size_t i = 0; i < names.count; i++) {
        if (!find_tensor(cut, names.names[i])) {
            return names.names[i];
        }
    }
    return NULL;
}

// ---- What the outputs need ----

static void need(Cut *cut, Op *op) {
    if (op && op->block == cut->nodes && op->mark != &needed) {
        op->mark = &needed;
        ARRAY_PUSH(cut->scratch, cut->pending, op);
    }
}

static Status need_operands(Op *op, void *cut) {
    for (int i = 0; i < op->operand_count; i++) {
        need(cut, op_operand(op, i)->op);
    }
    return OK;
}

static Status note_unfed(Op *op, void *context) {
    Cut *cut = context;
    for (int i = 0; i < op->operand_count; i++) {
        cut->is_unfed = cut->is_unfed || op_operand(op, i)->mark == &unfed;
    }
    return OK;
}

// Without an executor graph nothing says which effects an output waits for, so those before it stay
// if their inputs are fed.
static Status erase_unneeded(Cut *cut) {
    Op *end = cut->nodes->last;
    FOR_EACH_OP (op, cut->nodes) {
        cut->is_unfed = false;
        TRY(note_unfed(op, cut));
        TRY(op_walk(op, note_unfed, cut));
        op->mark = cut->is_unfed ? &unfed : NULL;
        for (int i = 0; i < op->result_count; i++) {
            op->results[i].mark = op->mark;
        }
    }
    TRY(need_operands(end, cut));
    bool is_before_output = false;
    FOR_EACH_OP_REVERSED (op, cut->nodes) {
        is_before_output = is_before_output || op->mark == &needed;
        if (is_before_output && !cut->graph && op->result_count == 0 && !op->mark) {
            need(cut, op);
        }
    }
    while (cut->pending.count > 0) {
        Op *op = cut->pending.at[--cut->pending.count];
        TRY(need_operands(op, cut));
        TRY(op_walk(op, need_operands, cut));
        if (op_code(op) == OP_EXECUTOR_SOURCE) {
            FOR_EACH_USE (use, op_result(op, 1)) {
                need(cut, use->op);
            }
        }
    }
    FOR_EACH_OP_REVERSED (op, cut->nodes) {
        if (op != end && op->mark != &needed) {
            op_erase(op);
        }
    }
    return OK;
}

// ---- The new signature ----

static void return_values(Cut *cut, Values values) {
    op_set_operands(cut->nodes->last, values);
    if (!cut->graph) {
        return;
    }
    Op *old = cut->graph;
    Op *graph =
        op_create(old->module, &(OpSpec){old->name, old->location,
                                         .result_count = (int)values.count, .region_count = 1});
    for (size_t i = 0; i < values.count; i++) {
        graph->results[i].type = values.at[i]->type;
    }
    region_take(graph->regions, old->regions);
    op_insert(graph, old->block, old);
    op_set_operands(old->block->last, op_results(graph));
    op_erase(old);
}

static Status apply_cut(Cut *cut, rn_names inputs, rn_names outputs) {
    Op *function = cut->function;
    Arena *arena = function->module->arena;
    Block *body = op_body(function, 0);
    const Attr *old_names = op_require_attr(function, ENTRY_INPUTS, ATTR_ARRAY);
    size_t old_count = body->arguments.count;
    REQUIRE(old_names->array.count == old_count, RN_INVALID_MODEL, "an input has no name");
    const Attr **names =
        NEW_ARRAY(cut->scratch, const Attr *, old_count + inputs.count + outputs.count);
    if (outputs.count > 0) {
        Value **fetched = NEW_ARRAY(cut->scratch, Value *, outputs.count);
        for (size_t i = 0; i < outputs.count; i++) {
            fetched[i] = find_tensor(cut, outputs.names[i]);
            names[i] = attr_text(arena, outputs.names[i]);
        }
        return_values(cut, (Values){fetched, outputs.count});
        op_set_attr(function, ENTRY_OUTPUTS, attr_array(arena, names, outputs.count));
    }
    for (size_t i = 0; i < old_count; i++) {
        body->arguments.at[i]->mark = inputs.count > 0 ? &unfed : NULL;
    }
    for (size_t i = 0; i < inputs.count; i++) {
        Value *value = find_tensor(cut, inputs.names[i]);
        value_replace(value, block_add_argument(body, value->type));
    }
    TRY(erase_unneeded(cut));
    size_t count = 0;
    size_t total = body->arguments.count;
    for (size_t i = 0; i < total; i++) {
        Value *argument = body->arguments.at[i];
        if (i < old_count && !argument->uses) {
            continue;
        }
        REQUIRE(argument->mark != &unfed, RN_INVALID_ARGUMENT,
                "\"%s\" is needed, but is not among the inputs",
                old_names->array.at[i]->string.data);
        names[count] =
            i < old_count ? old_names->array.at[i] : attr_text(arena, inputs.names[i - old_count]);
        argument->index = (int)count;
        body->arguments.at[count++] = argument;
    }
    body->arguments.count = count;
    op_set_attr(function, ENTRY_INPUTS, attr_array(arena, names, count));
    op_set_attr(function, ENTRY_INPUT_TENSORS, NULL);
    op_set_attr(function, ENTRY_OUTPUT_TENSORS, NULL);
    op_set_attr(function, "arg_attrs", NULL);
    op_set_attr(function, "res_attrs", NULL);
    function_update_type(function);
    return OK;
}

Status mlir_cut(Module *module, rn_names inputs, rn_names outputs) {
    Arena *scratch = arena_create(module->arena);
    const char *missing = NULL;
    Op *chosen = NULL;
    FOR_EACH_OP (op, module_body(module)) {
        if (op_code(op) != OP_FUNC || !op_attr(op, ENTRY_KEY)) {
            continue;
        }
        op_set_attr(op, ENTRY_KEY, NULL);
        if (!chosen && op->regions->first && op->regions->first->last) {
            Cut cut = begin_cut(scratch, op);
            const char *absent = first_missing(&cut, inputs);
            absent = absent ? absent : first_missing(&cut, outputs);
            TRY(absent ? OK : apply_cut(&cut, inputs, outputs));
            chosen = absent ? NULL : op;
            missing = missing ? missing : absent;
        }
    }
    arena_free(scratch);
    REQUIRE(chosen, RN_NOT_FOUND, "no signature has a tensor \"%s\"",
            missing ? missing : (inputs.count > 0 ? inputs : outputs).names[0]);
    op_set_attr(chosen, ENTRY_KEY, attr_text(module->arena, ""));
    return OK;
}
