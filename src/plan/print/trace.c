// Tracing routines, and whole functions.
#include "plan/print/tracer.h"

#include "base/checked.h"

void frame_learn(Tracer *t, const Frame *frame, int first, int end) {
    for (int pass = 0; pass < 2; pass++) {
        for (int index = first; index < end; index++) {
            const Node *node = &frame->routine->nodes.at[index];
            for (int i = 0; i < node->op->result_count; i++) {
                Traveller *value = &frame->slots[node->first_result + i];
                if (value->is_placed && pass == 0) {
                    scope_learn_sizes(t, node->op->results[i].type, value);
                } else if (value->is_placed) {
                    scope_fill_elements(t, &node->op->results[i], value);
                }
            }
        }
    }
}

static void trace_stage(Tracer *t, const Frame *frame, const PlanStage *stage) {
    Traveller *inputs = NEW_ARRAY(t->scratch, Traveller, stage->inputs.count);
    for (size_t i = 0; i < stage->inputs.count; i++) {
        int slot = stage->inputs.at[i];
        inputs[i] = frame->slots[slot];
        if (inputs[i].choice ||
            (frame->routine->slots.at[slot].gives_size && !inputs[i].tensor.data)) {
            trace_in_parts(t, frame, stage);
            return;
        }
    }
    const Traveller *outputs = trace_steps(t, frame, stage, inputs);
    for (size_t i = 0; i < stage->outputs.count; i++) {
        frame->slots[stage->outputs.at[i]] = outputs[i];
    }
}

Traveller *trace_routine(Tracer *t, const Routine *routine, const Traveller *inputs) {
    Frame frame = {routine, NEW_ARRAY(t->scratch, Traveller, routine->slots.count)};
    scope_open(t);
    for (size_t i = 0; i < routine->slots.count; i++) {
        const Slot *slot = &routine->slots.at[i];
        if (slot->is_constant) {
            frame.slots[i].tensor =
                (Tensor){slot->type->dtype, slot->type->shape, (void *)slot->data};
        }
    }
    for (size_t i = 0; i < routine->inputs.count; i++) {
        frame.slots[routine->inputs.at[i]] = inputs[i];
        scope_learn_sizes(t, routine->slots.at[routine->inputs.at[i]].type, &inputs[i]);
    }
    for (size_t i = 0; i < routine->stages.count; i++) {
        const PlanStage *stage = &routine->stages.at[i];
        if (stage->kind == STAGE_BOUND) {
            trace_stage(t, &frame, stage);
        } else {
            trace_control(t, &frame, &routine->nodes.at[stage->first]);
        }
        frame_learn(t, &frame, stage->first, stage->end);
    }
    scope_close(t);
    Traveller *results = NEW_ARRAY(t->scratch, Traveller, routine->results.count);
    for (size_t i = 0; i < routine->results.count; i++) {
        results[i] = frame.slots[routine->results.at[i]];
    }
    return results;
}

// ---- Whole functions ----

typedef struct Tracing {
    Tracer tracer;
    const Routine *routine;
    const Tensor *arguments;
    Traced *traced;
} Tracing;

static void place_in_workspace(Tracer *t) {
    Listing *listing = t->listing;
    size_t bytes =
        layout_workspace(t->scratch, t->buffers.at, (int)t->buffers.count, tracer_position(t));
    if (bytes + listing->state_bytes > UINT32_MAX) {
        status_unwind(fail(RN_EXHAUSTED, "the workspace would take more than 4 GB"));
    }
    for (size_t i = 0; i < t->relocations.count; i++) {
        const Relocation *relocation = &t->relocations.at[i];
        listing->plan.at[relocation->word] += (uint32_t)t->buffers.at[relocation->buffer].offset;
    }
    listing->temporary_bytes = (size_t)int_max((int64_t)listing->temporary_bytes, (int64_t)bytes);
    listing->base_count = (int)int_max(listing->base_count, t->base_count);
}

static TracedResult hand_over(Tracer *t, Traveller *value, uint32_t base, Place sizes) {
    TracedResult result = {value->tensor.shape, traveller_free_axes(value)};
    tracer_copy(t, NULL, (Place){base}, value);
    for (int axis = 0; axis < result.shape.rank; axis++, sizes.offset += sizeof(int64_t)) {
        if (result.free_axes >> axis & 1) {
            tracer_copy_bytes(t, NULL, sizes, tracer_measure(t, value, measure_size, axis),
                              sizeof(int64_t));
        }
    }
    return result;
}

static Status trace_function(void *context) {
    Tracing *tracing = context;
    Tracer *t = &tracing->tracer;
    const Routine *routine = tracing->routine;
    ARRAY_PUSH(t->scratch, t->buffers, (Buffer){BUFFER_NONE});
    Traveller *arguments = NEW_ARRAY(t->scratch, Traveller, routine->argument_count);
    for (int i = 0; i < routine->argument_count; i++) {
        TRY(shape_check(&tracing->arguments[i].shape));
        arguments[i] = (Traveller){tracing->arguments[i], {(uint32_t)t->base_count++}, true};
    }
    uint32_t first_result = (uint32_t)t->base_count;
    t->base_count += (int)routine->results.count;
    Traveller *results = trace_routine(t, routine, arguments);
    TRY(listing_refusal(&t->refusals));
    tracing->traced->results = NEW_ARRAY(t->listing->arena, TracedResult, routine->results.count);
    Place sizes = {PLAN_BASE_SIZES};
    for (size_t i = 0; i < routine->results.count; i++) {
        tracing->traced->results[i] = hand_over(t, &results[i], first_result + (uint32_t)i, sizes);
        sizes.offset += MAX_RANK * sizeof(int64_t);
    }
    tracer_command(t, PLAN_END, NULL);
    place_in_workspace(t);
    return OK;
}

Status listing_trace(Listing *listing, const Routine *routine, const Tensor *arguments,
                     Traced *traced) {
    Arena *scratch = arena_create(listing->arena);
    Tracing tracing = {{listing, scratch, .first_line = listing->lines.count,
                        .base_count = PLAN_BASE_FIRST_FREE, .refused = {.arena = scratch},
                        .refusals = {.arena = scratch}},
                       routine,
                       arguments,
                       traced};
    traced->start = (uint32_t)listing->plan.count;
    Status status = status_protect(trace_function, &tracing);
    if (status) {
        listing->plan.count = traced->start;
        listing->lines.count = tracing.tracer.first_line;
    }
    arena_free(scratch);
    return status;
}
