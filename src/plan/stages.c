// Finding a routine's shape program, and cutting its nodes into stages.
#include "plan/routine.h"

// The shape program handles tensors up to this size.
enum { SMALL_ELEMENTS = 64 };

static bool is_small(const Type *type) {
    int64_t count = shape_count(&type->shape);
    return count >= 0 && count <= SMALL_ELEMENTS && dtype_is_plain(type->dtype);
}

static Slot *operand_slot(const Routine *routine, const Node *node, int operand) {
    return &routine->slots.at[node->operands[operand]];
}

static Slot *result_slot(const Routine *routine, const Node *node, int result) {
    return &routine->slots.at[node->first_result + result];
}

static StageKind kind_of(const Node *node) {
    bool is_static = true;
    for (int i = 0; i < node->op->result_count; i++) {
        is_static = is_static && shape_is_static(value_shape(&node->op->results[i]));
    }
    if (node->op->region_count) {
        return STAGE_CONTROL;
    }
    return (node->def->flags & OP_DYNAMIC) && !is_static ? STAGE_DYNAMIC : STAGE_BOUND;
}

// Whether the node could run at bind, given the elements of its operands.
static bool suits_shape_program(const Routine *routine, const Node *node) {
    bool suits =
        node->def->eval && !(node->def->flags & (OP_DYNAMIC | OP_READS_STATE | OP_WRITES_STATE));
    for (int i = 0; suits && i < node->op->result_count; i++) {
        suits = is_small(result_slot(routine, node, i)->type);
    }
    for (int i = 0; suits && i < node->operand_count; i++) {
        const Slot *slot = operand_slot(routine, node, i);
        suits = slot->is_constant ? slot->data != NULL : is_small(slot->type);
    }
    return suits;
}

static bool needs_elements(const Routine *routine, const Node *node, int operand) {
    if ((node->def->flags & OP_SIZED) && operand >= node->def->first_size) {
        return true;
    }
    return node->at_bind && op_code(node->op) != OP_DIM &&
           !operand_slot(routine, node, operand)->is_constant;
}

// Marks what sizes depend on, back to dimensions or to values that only a run can give.
static void mark_sizes(Routine *routine) {
    for (size_t i = routine->nodes.count; i-- > 0;) {
        Node *node = &routine->nodes.at[i];
        if (kind_of(node) != STAGE_BOUND) {
            continue;
        }
        bool gives_size = false;
        for (int j = 0; j < node->op->result_count; j++) {
            gives_size = gives_size || result_slot(routine, node, j)->gives_size;
        }
        node->at_bind =
            op_code(node->op) == OP_DIM || (gives_size && suits_shape_program(routine, node));
        for (int j = 0; j < node->operand_count; j++) {
            operand_slot(routine, node, j)->gives_size |= needs_elements(routine, node, j);
        }
    }
}

static bool is_known_at_bind(const Routine *routine, const PlanStage *stage, const Slot *slot) {
    if (slot->producer >= stage->first) {
        return routine->nodes.at[slot->producer].at_bind;
    }
    return slot->is_constant || slot->gives_size;
}

static bool can_join(const Routine *routine, const PlanStage *stage, const Node *node) {
    bool can = stage->kind == STAGE_BOUND && kind_of(node) == STAGE_BOUND;
    for (int i = 0; can && i < node->operand_count; i++) {
        can = !needs_elements(routine, node, i) ||
              is_known_at_bind(routine, stage, operand_slot(routine, node, i));
    }
    return can;
}

static void cut(Arena *arena, Routine *routine) {
    PlanStage *stage = NULL;
    for (int i = 0; i < (int)routine->nodes.count; i++) {
        Node *node = &routine->nodes.at[i];
        if (!stage || !can_join(routine, stage, node)) {
            ARRAY_PUSH(arena, routine->stages, (PlanStage){kind_of(node), i});
            stage = &routine->stages.at[routine->stages.count - 1];
        }
        stage->end = i + 1;
        // What follows from shapes anyway is also done once, at bind.
        bool follows = stage->kind == STAGE_BOUND && suits_shape_program(routine, node);
        for (int j = 0; follows && j < node->operand_count; j++) {
            follows = is_known_at_bind(routine, stage, operand_slot(routine, node, j));
        }
        node->at_bind = node->at_bind || follows;
    }
}

static bool is_pure_scan(const Node *node) {
    return op_code(node->op) == OP_SCAN && !(node->regions[0]->effects & OP_EFFECTS);
}

static void find_twins(Routine *routine) {
    for (size_t i = 0; i + 1 < routine->stages.count; i++) {
        PlanStage *stage = &routine->stages.at[i];
        const Node *next = &routine->nodes.at[stage->end];
        stage->has_twin = is_pure_scan(&routine->nodes.at[stage->first]) && is_pure_scan(next);
        for (int j = 0; stage->has_twin && j < next->operand_count; j++) {
            stage->has_twin = operand_slot(routine, next, j)->producer != stage->first;
        }
        i += stage->has_twin;
    }
}

static void hold(Arena *arena, Routine *routine, PlanStage *stage, int index) {
    Slot *slot = &routine->slots.at[index];
    slot->held = slot->held < 0 ? routine->held_count++ : slot->held;
    if (slot->last_reader < stage->end) {
        ARRAY_PUSH(arena, stage->released, index);
    }
}

// For each slot: the last stage that listed it, and its number there.
typedef struct Listing {
    const PlanStage *stage;
    int local;
} Listing;

static void list_outside_values(Arena *arena, Routine *routine, PlanStage *stage, Listing *listed) {
    for (int i = stage->first; i < stage->end; i++) {
        const Node *node = &routine->nodes.at[i];
        for (int j = 0; j < node->operand_count; j++) {
            int index = node->operands[j];
            const Slot *slot = &routine->slots.at[index];
            if (slot->producer >= stage->first || listed[index].stage == stage) {
                continue;
            }
            listed[index].stage = stage;
            if (slot->is_constant) {
                ARRAY_PUSH(arena, stage->constants, index);
            } else {
                listed[index].local = stage->local_count++;
                ARRAY_PUSH(arena, stage->inputs, index);
                hold(arena, routine, stage, index);
            }
        }
    }
    for (size_t i = 0; i < stage->constants.count; i++) {
        listed[stage->constants.at[i]].local = stage->local_count++;
    }
}

static void list_results(Arena *arena, Routine *routine, PlanStage *stage, Listing *listed) {
    for (int i = stage->first; i < stage->end; i++) {
        Node *node = &routine->nodes.at[i];
        node->locals = NEW_ARRAY(arena, int, node->operand_count);
        for (int j = 0; j < node->operand_count; j++) {
            node->locals[j] = listed[node->operands[j]].local;
        }
        for (int j = 0; j < node->op->result_count; j++) {
            int index = node->first_result + j;
            Slot *slot = &routine->slots.at[index];
            slot->local = listed[index].local = stage->local_count++;
            if (slot->last_reader >= stage->end || stage->kind != STAGE_BOUND) {
                ARRAY_PUSH(arena, stage->outputs, index);
                hold(arena, routine, stage, index);
            }
        }
    }
}

void routine_list_stage(Arena *arena, Routine *routine, PlanStage *stage) {
    Arena *scratch = arena_create(arena);
    Listing *listed = NEW_ARRAY(scratch, Listing, routine->slots.count);
    list_outside_values(arena, routine, stage, listed);
    list_results(arena, routine, stage, listed);
    arena_free(scratch);
}

void routine_cut_stages(Arena *arena, Routine *routine) {
    mark_sizes(routine);
    cut(arena, routine);
    find_twins(routine);
    for (size_t i = 0; i < routine->inputs.count; i++) {
        routine->slots.at[routine->inputs.at[i]].held = routine->held_count++;
    }
    Arena *scratch = arena_create(arena);
    Listing *listed = NEW_ARRAY(scratch, Listing, routine->slots.count);
    for (size_t i = 0; i < routine->stages.count; i++) {
        list_outside_values(arena, routine, &routine->stages.at[i], listed);
        list_results(arena, routine, &routine->stages.at[i], listed);
    }
    arena_free(scratch);
}
