// Running a routine stage by stage, and holding the values that pass between its stages.
#include "plan/executor.h"

#include "base/checked.h"

// One for each routine: nothing recurses, so no routine runs twice at once.
struct Frame {
    Held *held, *results;
    int held_count;
    Held *operands;  // room for those of any one dynamic or control op, then its results
    Tensor *tensors; // likewise
    StageCache **caches;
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
    frame->operands = NEW_ARRAY(arena, Held, most);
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
    dynamic->results[result].cell = heap_take(&dynamic->executor->heap, bytes);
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

static Status run_single(Executor *executor, const Routine *routine, const PlanStage *stage,
                         Frame *frame) {
    const Node *node = &routine->nodes.at[stage->first];
    Held *results = frame->operands + node->operand_count;
    for (int i = 0; i < node->operand_count; i++) {
        share_slot(routine, frame, node->operands[i], &frame->operands[i]);
    }
    // Early, so that a loop is the only holder of what it alone reads, and may write over it.
    release_slots(executor, routine, frame, &stage->released);
    executor->current = node->op;
    TRY(stage->kind == STAGE_CONTROL
            ? control_run(executor, node, frame->operands, results)
            : run_dynamic(executor, node, frame->operands, frame->tensors));
    executor->current = node->op;
    for (int i = 0; i < node->op->result_count; i++) {
        const Slot *slot = &routine->slots.at[node->first_result + i];
        TRY(check_result(results[i].tensor.dtype, &results[i].tensor.shape, slot->type));
        frame->held[slot->held] = results[i];
    }
    return OK;
}

Status routine_run(Executor *executor, const Routine *routine, Held **results) {
    Frame *frame = frame_of(executor, routine);
    for (size_t i = 0; i < routine->stages.count; i++) {
        const PlanStage *stage = &routine->stages.at[i];
        TRY(stage->kind == STAGE_BOUND
                ? stage_run(executor, routine, stage, frame->caches[i], frame->held)
                : run_single(executor, routine, stage, frame));
        release_slots(executor, routine, frame, &stage->released);
    }
    for (size_t i = 0; i < routine->results.count; i++) {
        share_slot(routine, frame, routine->results.at[i], &frame->results[i]);
    }
    release_slots(executor, routine, frame, &routine->results);
    release_slots(executor, routine, frame, &routine->inputs);
    *results = frame->results;
    return OK;
}
