// Running a routine stage by stage, and holding the values that pass between its stages.
#include "plan/scan.h"

#include "base/checked.h"

// One for each routine: nothing recurses, so no routine runs twice at once.
struct Frame {
    Held *held, *results;
    int held_count;
    Held *operands;  // room for those of any two dynamic or control ops, and their results
    Tensor *tensors; // likewise
    StageCache **caches;
    Arena *loop_arena;
};

enum { DYNAMIC_CYCLES = 2000 };

static Frame *create_frame(Arena *arena, const Routine *routine) {
    Frame *frame = NEW(arena, Frame);
    frame->held = NEW_ARRAY(arena, Held, routine->held_count);
    frame->held_count = routine->held_count;
    frame->results = NEW_ARRAY(arena, Held, routine->results.count);
    frame->caches = NEW_ARRAY(arena, StageCache *, routine->stages.count);
    int64_t most = 0;
    for (size_t i = 0; i < routine->stages.count; i++) {
        const PlanStage *stage = &routine->stages.at[i];
        const Node *node = &routine->nodes.at[stage->first];
        if (stage->kind == STAGE_BOUND) {
            frame->caches[i] = stage_cache_create(arena, stage);
        } else {
            most = int_max(most, node->operand_count + node->op->result_count);
        }
    }
    frame->operands = NEW_ARRAY(arena, Held, 2 * most);
    frame->tensors = NEW_ARRAY(arena, Tensor, most);
    return frame;
}

static Frame *frame_of(Executor *executor, const Routine *routine) {
    while (executor->frames.count <= (size_t)routine->number) {
        ARRAY_PUSH(executor->arena, executor->frames, NULL);
    }
    Frame **frame = &executor->frames.at[routine->number];
    if (!*frame) {
        *frame = create_frame(executor->arena, routine);
    }
    return *frame;
}

Held *routine_inputs(Executor *executor, const Routine *routine) {
    return frame_of(executor, routine)->held; // inputs are held first
}

const Bound *routine_latest_plan(Executor *executor, const Routine *routine,
                                 const Tensor **inputs) {
    return routine->stages.count == 1 && routine->stages.at[0].kind == STAGE_BOUND
               ? stage_latest_plan(frame_of(executor, routine)->caches[0], inputs)
               : NULL;
}

Arena *routine_loop_arena(Executor *executor, const Routine *routine) {
    Frame *frame = frame_of(executor, routine);
    frame->loop_arena = frame->loop_arena ? frame->loop_arena : arena_create(executor->arena);
    arena_reset(frame->loop_arena);
    return frame->loop_arena;
}

void routines_abandon(Executor *executor) {
    for (size_t i = 0; i < executor->frames.count; i++) {
        Frame *frame = executor->frames.at[i];
        for (int j = 0; frame && j < frame->held_count; j++) {
            frame->held[j].cell = NULL;
        }
    }
}

// Another reference to a slot's value.
static void share_slot(const Routine *routine, const Frame *frame, int index, Held *shared) {
    const Slot *slot = &routine->slots.at[index];
    if (slot->is_constant) {
        *shared = (Held){{slot->type->dtype, slot->type->shape, (void *)slot->data}};
    } else {
        *shared = frame->held[slot->held];
        cell_retain(shared->cell);
    }
}

static void release_slots(Executor *executor, const Routine *routine, Frame *frame,
                          const SlotList *slots) {
    for (size_t i = 0; i < slots->count; i++) {
        const Slot *slot = &routine->slots.at[slots->at[i]];
        if (slot->held >= 0) {
            cell_release(&executor->heap, frame->held[slot->held].cell);
            frame->held[slot->held].cell = NULL;
        }
    }
}

typedef struct DynamicResults {
    Executor *executor;
    Held *results;
} DynamicResults;

static void *allocate_result(Evaluation *e, int result, size_t bytes) {
    DynamicResults *dynamic = e->owner;
    cell_release(&dynamic->executor->heap, dynamic->results[result].cell);
    dynamic->results[result].cell =
        heap_take_value(&dynamic->executor->heap, e->results[result].dtype, bytes, op_label(e->op));
    return dynamic->results[result].cell->data;
}

static Status run_dynamic(Executor *executor, const Node *node, Held *operands, Tensor *tensors) {
    const Op *op = node->op;
    Held *results = operands + op->operand_count;
    double cycles = DYNAMIC_CYCLES;
    for (int i = 0; i < op->operand_count; i++) {
        tensors[i] = operands[i].tensor;
        cycles += (double)tensor_count(&tensors[i]);
    }
    Type *types = NEW_ARRAY(executor->scratch, Type, op->result_count);
    TRY(op_infer_tensors(op, tensors, executor->scratch, types));
    DynamicResults dynamic = {executor, results};
    Evaluation e = {op,
                    tensors,
                    tensors + op->operand_count,
                    node->prepared,
                    .allocate = allocate_result,
                    .owner = &dynamic};
    for (int i = 0; i < op->result_count; i++) {
        e.results[i] = (Tensor){types[i].dtype};
        results[i].cell = NULL;
    }
    TRY(executor_evaluate(executor, &e, node));
    for (int i = 0; i < op->result_count; i++) {
        REQUIRE(results[i].cell, RN_INTERNAL, "%s left result %d unset", op->name->text, i);
        results[i].tensor = e.results[i];
    }
    for (int i = 0; i < op->operand_count; i++) {
        cell_release(&executor->heap, operands[i].cell);
    }
    return executor_advance(executor, cycles);
}

// Fills `operands` with those of a stage's one op, and returns the room for its results.
static Held *take_operands(Executor *executor, const Routine *routine, const PlanStage *stage,
                           Frame *frame, Held *operands) {
    const Node *node = &routine->nodes.at[stage->first];
    for (int i = 0; i < node->operand_count; i++) {
        share_slot(routine, frame, node->operands[i], &operands[i]);
    }
    // Early, so that a loop is the only holder of what it alone reads, and may write over it.
    release_slots(executor, routine, frame, &stage->released);
    executor->current = node->op;
    return operands + node->operand_count;
}

static Status hold_results(Executor *executor, const Routine *routine, const Node *node,
                           Frame *frame, const Held *results) {
    executor->current = node->op;
    for (int i = 0; i < node->op->result_count; i++) {
        const Slot *slot = &routine->slots.at[node->first_result + i];
        TRY(check_result(results[i].tensor.dtype, &results[i].tensor.shape, slot->type));
        frame->held[slot->held] = results[i];
    }
    return OK;
}

static Status run_single(Executor *executor, const Routine *routine, const PlanStage *stage,
                         Frame *frame) {
    const Node *node = &routine->nodes.at[stage->first];
    Held *results = take_operands(executor, routine, stage, frame, frame->operands);
    TRY(stage->kind == STAGE_CONTROL
            ? control_run(executor, node, frame->operands, results)
            : run_dynamic(executor, node, frame->operands, frame->tensors));
    return hold_results(executor, routine, node, frame, results);
}

// Runs this stage and the next.
static Status run_twins(Executor *executor, const Routine *routine, const PlanStage *stages,
                        Frame *frame) {
    Scan scans[2];
    Held *room = frame->operands;
    for (int i = 0; i < 2; i++) {
        const Node *node = &routine->nodes.at[stages[i].first];
        scans[i] = (Scan){node, room, take_operands(executor, routine, &stages[i], frame, room)};
        room = scans[i].results + node->op->result_count;
    }
    TRY(scans_run(executor, scans, 2));
    TRY(hold_results(executor, routine, scans[0].node, frame, scans[0].results));
    release_slots(executor, routine, frame, &stages[0].released);
    return hold_results(executor, routine, scans[1].node, frame, scans[1].results);
}

Status routine_run(Executor *executor, const Routine *routine, Held **results) {
    Frame *frame = frame_of(executor, routine);
    for (size_t i = 0; i < routine->stages.count; i++) {
        const PlanStage *stage = &routine->stages.at[i];
        if (routine == executor->entry) {
            executor->heap.stretches = i + 1 + stage->has_twin < routine->stages.count;
        }
        TRY(stage->kind == STAGE_BOUND
                ? stage_run(executor, routine, stage, frame->caches[i], frame->held)
            : stage->has_twin ? run_twins(executor, routine, stage, frame)
                              : run_single(executor, routine, stage, frame));
        i += stage->has_twin;
        release_slots(executor, routine, frame, &routine->stages.at[i].released);
    }
    for (size_t i = 0; i < routine->results.count; i++) {
        share_slot(routine, frame, routine->results.at[i], &frame->results[i]);
    }
    release_slots(executor, routine, frame, &routine->results);
    release_slots(executor, routine, frame, &routine->inputs);
    *results = frame->results;
    return OK;
}
