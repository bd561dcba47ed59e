// Numbering a block's values, and preparing its ops.
#include "plan/routine.h"

typedef struct Numbering {
    Planner *planner;
    Routine *routine;
    Arena *scratch;
    Table slots; // from a value, or a constant, to its slot plus one
    Table early; // from an op that has been prepared out of turn to its Preparing
} Numbering;

Status node_fault(Status status, const Op *op) {
    rn_code code = rn_status_code(status);
    if (code == RN_OK || code == RN_CANCELLED || code == RN_DEADLINE_EXCEEDED) {
        return status;
    }
    return status_wrap(status, "node \"%s\"", op_label(op));
}

static int add_slot(Numbering *n, const void *key, Slot slot) {
    slot.last_reader = slot.held = -1;
    ARRAY_PUSH(n->planner->arena, n->routine->slots, slot);
    table_set(&n->slots, KEY_OF(key), (void *)n->routine->slots.count);
    return (int)n->routine->slots.count - 1;
}

static int add_input(Numbering *n, const Value *value) {
    int slot = add_slot(n, value, (Slot){value->type, .producer = -1});
    ARRAY_PUSH(n->planner->arena, n->routine->inputs, slot);
    return slot;
}

// The slot of a value that the next node reads.
static int read_slot(Numbering *n, Value *value, bool needs_data) {
    Constant *constant = value_constant(value);
    const void *key = constant ? (const void *)constant : value;
    int slot = (int)(size_t)table_get(&n->slots, KEY_OF(key)) - 1;
    if (slot < 0 && constant) {
        slot =
            add_slot(n, key, (Slot){constant->type, true, .facts = value->facts, .producer = -1});
    } else if (slot < 0) {
        ARRAY_PUSH(n->planner->arena, n->routine->captures, value);
        slot = add_input(n, value);
    }
    Slot *entry = &n->routine->slots.at[slot];
    entry->last_reader = (int)n->routine->nodes.count;
    if (constant) {
        entry->data = needs_data ? weights_keep(n->planner->weights, constant) : constant->data;
    }
    return slot;
}

typedef struct Preparing {
    Preparation preparation;
    const void *prepared;
} Preparing;

static Status call_prepare(void *context) {
    Preparing *preparing = context;
    return op_def(preparing->preparation.op)
        ->prepare(&preparing->preparation, &preparing->prepared);
}

static Preparing prepare(Numbering *n, const Op *op) {
    const Planner *planner = n->planner;
    const OpDef *def = op_def(op);
    Preparing preparing = {{op, planner->machine, planner->arena, n->scratch, planner->weights}};
    if (!def || !def->prepare || (planner->plain && def->bind)) {
        return preparing;
    }
    Status status = status_protect(call_prepare, &preparing);
    if (status) {
        weights_stop_sharing(planner->weights);
        status_unwind(node_fault(status, op));
    }
    arena_reset(n->scratch);
    return preparing;
}

// Packing holds a weight twice. For the largest weights it does so while little else is held.
static void prepare_largest(Numbering *n, const Block *block) {
    for (const Op *op = block->first; op; op = op->next) {
        bool is_large = false;
        for (int i = 0; i < op->operand_count; i++) {
            const Constant *constant = value_constant(op_operand(op, i));
            is_large = is_large || (constant && weights_is_large(n->planner->weights, constant));
        }
        if (is_large) {
            Preparing done = prepare(n, op);
            table_set(&n->early, KEY_OF(op), arena_copy(n->early.arena, &done, sizeof done));
        }
    }
    if (n->early.entries.count) {
        arena_trim(n->scratch);
    }
}

static void add_node(Numbering *n, const Op *op) {
    Arena *arena = n->planner->arena;
    Routine *routine = n->routine;
    Node node = {op, op_def(op), .operand_count = op->operand_count};
    if (!node.def) {
        status_unwind(node_fault(fail(RN_UNSUPPORTED, "%s cannot be run", op->name->text), op));
    }
    const Preparing *early = table_get(&n->early, KEY_OF(op));
    Preparing done = early ? *early : prepare(n, op);
    uint64_t consumed = done.preparation.consumed;
    node.prepared = done.prepared;
    routine->effects |= node.def->flags & OP_EFFECTS;
    node.regions = NEW_ARRAY(arena, Routine *, op->region_count);
    for (int i = 0; i < op->region_count; i++) {
        node.regions[i] = routine_create(n->planner, op_body(op, i));
        node.operand_count += (int)node.regions[i]->captures.count;
        routine->effects |= node.regions[i]->effects;
    }
    node.operands = NEW_ARRAY(arena, int, node.operand_count);
    int count = 0;
    for (; count < op->operand_count; count++) {
        bool is_consumed = count < 64 && (consumed >> count & 1);
        node.operands[count] = read_slot(n, op_operand(op, count), !is_consumed);
    }
    for (int i = 0; i < op->region_count; i++) {
        for (size_t j = 0; j < node.regions[i]->captures.count; j++) {
            node.operands[count++] = read_slot(n, node.regions[i]->captures.at[j], true);
        }
    }
    node.first_result = (int)routine->slots.count;
    for (int i = 0; i < op->result_count; i++) {
        add_slot(n, &op->results[i],
                 (Slot){op->results[i].type, .producer = (int)routine->nodes.count});
    }
    ARRAY_PUSH(arena, routine->nodes, node);
}

Routine *routine_create(Planner *planner, Block *block) {
    Arena *arena = planner->arena;
    Arena *temporary = arena_create(arena);
    Routine *routine = NEW(arena, Routine);
    routine->number = planner->routine_count++;
    routine->argument_count = (int)block->arguments.count;
    Numbering n = {
        planner, routine, arena_create(temporary), {.arena = temporary}, {.arena = temporary}};
    for (size_t i = 0; i < block->arguments.count; i++) {
        add_input(&n, block->arguments.at[i]);
    }
    const Op *end = block->last;
    if (!end || (op_code(end) != OP_RETURN && op_code(end) != OP_YIELD)) {
        status_unwind(fail(RN_INVALID_MODEL, "a block does not end with a return"));
    }
    prepare_largest(&n, block);
    for (const Op *op = block->first; op != end; op = op->next) {
        if (op_code(op) != OP_CONST) {
            add_node(&n, op);
        }
    }
    for (int i = 0; i < end->operand_count; i++) {
        ARRAY_PUSH(arena, routine->results, read_slot(&n, op_operand(end, i), true));
    }
    arena_free(temporary);
    routine_cut_stages(arena, routine);
    return routine;
}
