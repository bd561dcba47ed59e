// Binding a stage for one set of shapes, and listing its steps.
#include "plan/print/tracer.h"

#include "base/checked.h"

typedef struct Lister {
    Tracer *tracer;
    const Frame *frame;
    const PlanStage *stage;
    Arena *arena; // of the bound stage
    Bound bound;
    Place *places; // of its buffers
} Lister;

static Place allocate_bytes(Tracer *t, size_t bytes) {
    Place place = tracer_allocate(t, DT_U8, &SHAPE(0)).place;
    t->buffers.at[place.buffer].bytes = bytes;
    return place;
}

static Place place_of_ref(const Lister *l, Ref ref) {
    const Buffer *buffer = &l->bound.buffers[ref.buffer];
    if (buffer->kind == BUFFER_CONSTANT && !l->places[ref.buffer].base) {
        l->places[ref.buffer] = (Place){PLAN_BASE_DATA, 0,
                                        listing_add_data(l->tracer->listing, buffer->data,
                                                         buffer->bytes, buffer->element_size)};
    }
    Place place = l->places[ref.buffer];
    place.offset += place.base ? (size_t)ref.offset : 0;
    return place;
}

static Place variable_place(Tracer *t, const Op *op, const Tensor *value) {
    size_t offset;
    if (!listing_add_variable(t->listing, op, value, &offset)) {
        trace_refuse(op, "its variable has no initial value of that shape");
    }
    return (Place){PLAN_BASE_STATE, 0, offset};
}

// Kernels leave empty operands and shapes that do not fit to `eval`, whose answer or fault then
// depends on no data. Returns whether this step is such.
static bool evaluate_now(const Lister *l, const Step *step) {
    const Op *op = step->op;
    if (op_code(op) == OP_SLICE || op_code(op) == OP_UPDATE_SLICE) {
        status_unwind(node_fault(fail(RN_INVALID_ARGUMENT, "the slice is out of range"), op));
    }
    Tensor *tensors =
        (Tensor *)arena_copy(l->arena, step->tensors, (size_t)step->buffer_count * sizeof(Tensor));
    for (int i = 0; i < op->operand_count; i++) {
        const Buffer *buffer = &l->bound.buffers[step->buffers[i].buffer];
        if (buffer->kind == BUFFER_CONSTANT) {
            tensors[i].data = (char *)buffer->data + step->buffers[i].offset;
        } else if (tensor_count(&tensors[i]) == 0) {
            tensors[i].data = tensors;
        } else {
            return false;
        }
    }
    Tensor *results = tensors + op->operand_count;
    status_unwind_if(node_fault(op_evaluate(op, tensors, l->arena, results), op));
    for (int i = 0; i < op->result_count; i++) {
        tracer_copy(l->tracer, op, place_of_ref(l, step->buffers[op->operand_count + i]),
                    &(Traveller){results[i]});
    }
    return true;
}

static void list_evaluation(const Lister *l, const Step *step) {
    Tracer *t = l->tracer;
    const Op *op = step->op;
    size_t bytes = tensor_bytes(step->tensors);
    if (op_code(op) == OP_ASSERT) {
        tracer_command(t, PLAN_CHECK, op);
        tracer_add_place(t, place_of_ref(l, step->buffers[0]));
        listing_add_word(t->listing, bytes);
    } else if (op_code(op) == OP_VARIABLE_READ) {
        tracer_copy_bytes(t, op, place_of_ref(l, step->buffers[0]),
                          variable_place(t, op, step->tensors), bytes);
    } else if (op_code(op) == OP_VARIABLE_WRITE) {
        tracer_copy_bytes(t, op, variable_place(t, op, step->tensors),
                          place_of_ref(l, step->buffers[0]), bytes);
    } else if (!evaluate_now(l, step) && !table_get(&t->refused, KEY_OF(op))) {
        table_set(&t->refused, KEY_OF(op), op);
        text_printf(&t->refusals, "\n  node \"%s\" (%s) has no kernel for %s", op_label(op),
                    op->name->text, describe(step->tensors->dtype, &step->tensors->shape).text);
    }
}

static void list_step(const Lister *l, const Step *step) {
    Tracer *t = l->tracer;
    Listing *listing = t->listing;
    listing_start_line(listing, PLAN_STEP, op_label(step->op), kernel_name(step->kernel));
    listing_add_word(listing, listing_add_kernel(listing, step->kernel));
    listing_add_word(listing, step->tasks);
    listing_add_word(listing, listing_add_parameters(listing, step->params, step->params_size));
    tracer_add_place(t, step->scratch_bytes ? allocate_bytes(t, step->scratch_bytes)
                                            : (Place){PLAN_BASE_WORKSPACE});
    listing_add_word(listing, (uint64_t)step->buffer_count);
    for (int i = 0; i < step->buffer_count; i++) {
        tracer_add_place(t, place_of_ref(l, step->buffers[i]));
    }
    listing->buffer_count = (int)int_max(listing->buffer_count, step->buffer_count);
}

// Whether steps may write over a value: its buffer is this block's, and holds nothing else in use.
static bool is_exclusive(const Lister *l, int slot) {
    const Frame *frame = l->frame;
    int buffer = frame->slots[slot].place.buffer;
    for (size_t i = 0; buffer && i < frame->routine->slots.count; i++) {
        if ((int)i != slot && frame->slots[i].place.buffer == buffer &&
            frame->routine->slots.at[i].last_reader >= l->stage->first) {
            return false;
        }
    }
    return buffer && l->tracer->buffers.at[buffer].index == l->tracer->depth;
}

static void place_buffers(Lister *l, Traveller *inputs) {
    Tracer *t = l->tracer;
    Place *places = l->places = NEW_ARRAY(l->arena, Place, l->bound.buffer_count);
    for (int i = 0; i < l->bound.buffer_count; i++) {
        const Buffer *buffer = &l->bound.buffers[i];
        if (buffer->kind == BUFFER_INPUT) {
            places[i] = tracer_place(t, &inputs[buffer->index]);
            if (buffer->is_overwritten && !is_exclusive(l, l->stage->inputs.at[buffer->index])) {
                Place shared = places[i];
                places[i] = allocate_bytes(t, buffer->bytes);
                tracer_copy_bytes(t, NULL, places[i], shared, buffer->bytes);
            }
        } else if (buffer->kind == BUFFER_TEMPORARY || buffer->kind == BUFFER_OUTPUT) {
            places[i] = allocate_bytes(t, buffer->bytes);
        }
    }
}

Traveller *trace_steps(Tracer *t, const Frame *frame, const PlanStage *stage, Traveller *inputs) {
    Lister l = {t, frame, stage, arena_create(t->listing->arena)};
    Tensor *tensors = NEW_ARRAY(l.arena, Tensor, stage->inputs.count);
    for (size_t i = 0; i < stage->inputs.count; i++) {
        tensors[i] = inputs[i].tensor;
    }
    Arena *scratch = arena_create(l.arena);
    Status status =
        stage_bind(t->listing->planner, frame->routine, stage, tensors, l.arena, scratch, &l.bound);
    arena_free(status ? l.arena : scratch);
    status_unwind_if(status);
    size_t borrowed = t->listing->borrowed_count;
    place_buffers(&l, inputs);
    for (int i = 0; i < l.bound.step_count; i++) {
        (l.bound.steps[i].tensors ? list_evaluation : list_step)(&l, &l.bound.steps[i]);
    }
    Traveller *outputs = NEW_ARRAY(t->scratch, Traveller, stage->outputs.count);
    for (size_t i = 0; i < stage->outputs.count; i++) {
        const BoundOutput *output = &l.bound.outputs[i];
        Tensor tensor = {output->dtype, output->shape, (void *)output->known};
        outputs[i] = (Traveller){tensor.data ? tensor_clone(t->listing->arena, &tensor) : tensor,
                                 place_of_ref(&l, output->ref), true};
    }
    if (t->listing->borrowed_count == borrowed) {
        arena_free(l.arena);
    }
    return outputs;
}
