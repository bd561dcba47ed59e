// Listing the steps of a routine's stages.
#include "plan/print/tracer.h"

#include "base/checked.h"
#include "ops/facts.h"

enum { MAX_FORMULA_DEPTH = 64 };

void trace_refuse(const Op *op, const char *reason) {
    status_unwind(
        fail(RN_UNSUPPORTED,
             "node \"%s\" (%s) cannot be compiled to C, since %s; leave it out with --feed "
             "and --fetch, or run the model with the library",
             op_label(op), op->name->text, reason));
}

// ---- Buffers and commands ----

int tracer_position(const Tracer *t) {
    return (int)(t->listing->lines.count - t->first_line);
}

static Place allocate_bytes(Tracer *t, size_t bytes) {
    ARRAY_PUSH(t->scratch, t->buffers,
               (Buffer){BUFFER_TEMPORARY, .bytes = bytes, .index = t->depth, .first_step = -1});
    return (Place){PLAN_BASE_WORKSPACE, (int)t->buffers.count - 1};
}

Traveller tracer_allocate(Tracer *t, DType dtype, const Shape *shape) {
    status_unwind_if(shape_check(shape));
    Tensor tensor = {dtype, *shape};
    return (Traveller){tensor, allocate_bytes(t, tensor_bytes(&tensor)), true};
}

void tracer_command(Tracer *t, PlanCommand command, const Op *op) {
    listing_start_line(t->listing, command, op ? op_label(op) : NULL, NULL);
}

static void add_place(Tracer *t, Place place) {
    listing_add_word(t->listing, place.base);
    if (place.buffer) {
        Buffer *buffer = &t->buffers.at[place.buffer];
        buffer->last_step = tracer_position(t) - 1;
        buffer->first_step = buffer->first_step < 0 ? buffer->last_step : buffer->first_step;
        ARRAY_PUSH(t->scratch, t->relocations, (Relocation){t->listing->plan.count, place.buffer});
    }
    listing_add_word(t->listing, place.offset);
}

static Place place_of(Tracer *t, Traveller *value) {
    if (!value->is_placed && dtype_is_plain(value->tensor.dtype)) {
        const Tensor *tensor = &value->tensor;
        value->place = (Place){PLAN_BASE_DATA, 0,
                               listing_add_data(t->listing, tensor->data, tensor_bytes(tensor),
                                                dtype_scalar_size(tensor->dtype))};
        value->is_placed = true;
    }
    return value->place;
}

void tracer_add_place(Tracer *t, Traveller *value) {
    add_place(t, place_of(t, value));
}

static void copy_bytes(Tracer *t, const Op *op, Place to, Place from, size_t bytes) {
    if (bytes && (to.base != from.base || to.buffer != from.buffer || to.offset != from.offset)) {
        tracer_command(t, PLAN_COPY, op);
        add_place(t, to);
        add_place(t, from);
        listing_add_word(t->listing, bytes);
    }
}

void tracer_copy(Tracer *t, const Op *op, Traveller *to, Traveller *from) {
    if (!shape_equal(&to->tensor.shape, &from->tensor.shape)) {
        trace_refuse(op, "the shape of a value that it gives depends on data");
    }
    if (dtype_is_plain(to->tensor.dtype)) {
        copy_bytes(t, op, to->place, place_of(t, from), tensor_bytes(&to->tensor));
    }
}

// ---- Integers that follow from shapes ----

static void learn_sizes(Tracer *t, const Type *type, const Shape *shape) {
    for (int axis = 0; axis < type->shape.rank; axis++) {
        if (size_is_symbol(type->shape.dims[axis])) {
            table_set(&t->sizes, KEY_OF(type->shape.dims[axis]),
                      arena_copy(t->scratch, &shape->dims[axis], sizeof(Size)));
        }
    }
}

static Size evaluate_size(Tracer *t, Symbols *symbols, Size size, int depth) {
    const Size *learnt = size_is_symbol(size) ? table_get(&t->sizes, KEY_OF(size)) : &size;
    if (learnt) {
        return *learnt;
    }
    static Size (*const functions[])(Symbols *, Size, Size) = {
        [SIZE_ADD] = size_add, [SIZE_MUL] = size_mul,    [SIZE_FLOOR_DIV] = size_floor_div,
        [SIZE_MIN] = size_min, [SIZE_MAX_OF] = size_max,
    };
    SizeFormula formula = size_formula(symbols, size);
    Size value = SIZE_UNKNOWN;
    if (formula.op != SIZE_ATOM && depth < MAX_FORMULA_DEPTH) {
        Size a = evaluate_size(t, symbols, formula.a, depth + 1);
        value =
            a == SIZE_UNKNOWN
                ? a
                : functions[formula.op](NULL, a, evaluate_size(t, symbols, formula.b, depth + 1));
    }
    if (value != SIZE_UNKNOWN) {
        table_set(&t->sizes, KEY_OF(size), arena_copy(t->scratch, &value, sizeof value));
    }
    return value;
}

static void learn_elements(Tracer *t, const Value *value, Traveller *traveller) {
    Size elements[MAX_FACTS];
    if (value->facts && type_has_facts(value->type)) {
        for (int64_t i = 0; i < shape_count(value_shape(value)); i++) {
            elements[i] = evaluate_size(t, value->op->module->symbols, value->facts[i], 0);
        }
        facts_to_tensor(t->scratch, value->type, elements, &traveller->tensor);
    }
}

// ---- Stages ----

static Place variable_place(Tracer *t, const Op *op, const Tensor *value) {
    String name = op_string(op, "name", "");
    size_t offset = (size_t)table_get(&t->listing->variables, name);
    if (!offset || !shape_equal(&state_variable(t->listing->initial, name)->shape, &value->shape)) {
        trace_refuse(op, "its variable has no initial value of that shape");
    }
    return (Place){PLAN_BASE_WORKSPACE, 0, offset - 1};
}

static Place place_of_ref(Tracer *t, const Bound *bound, Place *places, Ref ref) {
    const Buffer *buffer = &bound->buffers[ref.buffer];
    if (buffer->kind == BUFFER_CONSTANT && !places[ref.buffer].base) {
        places[ref.buffer] = (Place){
            PLAN_BASE_DATA, 0,
            listing_add_data(t->listing, buffer->data, buffer->bytes, buffer->element_size)};
    }
    Place place = places[ref.buffer];
    place.offset += place.base ? (size_t)ref.offset : 0;
    return place;
}

static void list_evaluation(Tracer *t, const Bound *bound, Place *places, const Step *step) {
    const Op *op = step->op;
    OpCode code = op_code(op);
    if (code != OP_ASSERT && code != OP_VARIABLE_READ && code != OP_VARIABLE_WRITE) {
        text_printf(&t->refusals, "\n  node \"%s\" (%s) has no kernel for %s", op_label(op),
                    op->name->text, describe(step->tensors->dtype, &step->tensors->shape).text);
        return;
    }
    Place place = place_of_ref(t, bound, places, step->buffers[0]);
    size_t bytes = tensor_bytes(step->tensors);
    if (code == OP_ASSERT) {
        tracer_command(t, PLAN_CHECK, op);
        add_place(t, place);
        listing_add_word(t->listing, bytes);
    } else if (code == OP_VARIABLE_READ) {
        copy_bytes(t, op, place, variable_place(t, op, step->tensors), bytes);
    } else {
        copy_bytes(t, op, variable_place(t, op, step->tensors), place, bytes);
    }
}

static void list_step(Tracer *t, const Bound *bound, Place *places, const Step *step) {
    Listing *listing = t->listing;
    listing_start_line(listing, PLAN_STEP, op_label(step->op), kernel_name(step->kernel));
    listing_add_word(listing, listing_add_kernel(listing, step->kernel));
    listing_add_word(listing, step->tasks);
    listing_add_word(listing, listing_add_parameters(listing, step->params, step->params_size));
    add_place(t, step->scratch_bytes ? allocate_bytes(t, step->scratch_bytes)
                                     : (Place){PLAN_BASE_WORKSPACE});
    listing_add_word(listing, (uint64_t)step->buffer_count);
    for (int i = 0; i < step->buffer_count; i++) {
        add_place(t, place_of_ref(t, bound, places, step->buffers[i]));
    }
    listing->buffer_count = (int)int_max(listing->buffer_count, step->buffer_count);
}

typedef struct Frame {
    const Routine *routine;
    Traveller *slots;
} Frame;

// Whether steps may write over a value: its buffer is this block's, and holds nothing else in use.
static bool is_exclusive(const Tracer *t, const Frame *frame, const PlanStage *stage, int slot) {
    int buffer = frame->slots[slot].place.buffer;
    for (size_t i = 0; buffer && i < frame->routine->slots.count; i++) {
        if ((int)i != slot && frame->slots[i].place.buffer == buffer &&
            frame->routine->slots.at[i].last_reader >= stage->first) {
            return false;
        }
    }
    return buffer && t->buffers.at[buffer].index == t->depth;
}

static Place *place_buffers(Tracer *t, const Frame *frame, const PlanStage *stage,
                            const Bound *bound) {
    Place *places = NEW_ARRAY(t->scratch, Place, bound->buffer_count);
    for (int i = 0; i < bound->buffer_count; i++) {
        const Buffer *buffer = &bound->buffers[i];
        if (buffer->kind == BUFFER_INPUT) {
            int slot = stage->inputs.at[buffer->index];
            places[i] = place_of(t, &frame->slots[slot]);
            if (buffer->is_overwritten && !is_exclusive(t, frame, stage, slot)) {
                Place shared = places[i];
                places[i] = allocate_bytes(t, buffer->bytes);
                copy_bytes(t, NULL, places[i], shared, buffer->bytes);
            }
        } else if (buffer->kind == BUFFER_TEMPORARY || buffer->kind == BUFFER_OUTPUT) {
            places[i] = allocate_bytes(t, buffer->bytes);
        }
    }
    return places;
}

static void trace_stage(Tracer *t, const Frame *frame, const PlanStage *stage) {
    const Routine *routine = frame->routine;
    Tensor *inputs = NEW_ARRAY(t->scratch, Tensor, stage->inputs.count);
    for (size_t i = 0; i < stage->inputs.count; i++) {
        const Slot *slot = &routine->slots.at[stage->inputs.at[i]];
        inputs[i] = frame->slots[stage->inputs.at[i]].tensor;
        if (slot->gives_size && !inputs[i].data) {
            int reader = (int)int_min(slot->last_reader, stage->end - 1);
            trace_refuse(routine->nodes.at[reader].op, "a size in or before it depends on data");
        }
    }
    Bound bound;
    status_unwind_if(stage_bind(t->listing->planner, routine, stage, inputs, t->bound_plans,
                                t->scratch, &bound));
    Place *places = place_buffers(t, frame, stage, &bound);
    for (int i = 0; i < bound.step_count; i++) {
        (bound.steps[i].tensors ? list_evaluation : list_step)(t, &bound, places, &bound.steps[i]);
    }
    for (size_t i = 0; i < stage->outputs.count; i++) {
        const BoundOutput *output = &bound.outputs[i];
        frame->slots[stage->outputs.at[i]] = (Traveller){
            {output->dtype, output->shape}, place_of_ref(t, &bound, places, output->ref), true};
    }
}

static void trace_single(Tracer *t, const Frame *frame, const Node *node) {
    Traveller *operands = NEW_ARRAY(t->scratch, Traveller, node->operand_count);
    for (int i = 0; i < node->operand_count; i++) {
        operands[i] = frame->slots[node->operands[i]];
    }
    trace_control(t, node, operands, &frame->slots[node->first_result]);
}

Traveller *trace_routine(Tracer *t, const Routine *routine, const Traveller *inputs) {
    Frame frame = {routine, NEW_ARRAY(t->scratch, Traveller, routine->slots.count)};
    for (size_t i = 0; i < routine->slots.count; i++) {
        const Slot *slot = &routine->slots.at[i];
        if (slot->is_constant) {
            frame.slots[i].tensor =
                (Tensor){slot->type->dtype, slot->type->shape, (void *)slot->data};
        }
    }
    for (size_t i = 0; i < routine->inputs.count; i++) {
        frame.slots[routine->inputs.at[i]] = inputs[i];
        learn_sizes(t, routine->slots.at[routine->inputs.at[i]].type, &inputs[i].tensor.shape);
    }
    for (size_t i = 0; i < routine->stages.count; i++) {
        const PlanStage *stage = &routine->stages.at[i];
        if (stage->kind == STAGE_BOUND) {
            trace_stage(t, &frame, stage);
        } else {
            trace_single(t, &frame, &routine->nodes.at[stage->first]);
        }
        for (size_t j = 0; j < stage->outputs.count; j++) {
            int slot = stage->outputs.at[j];
            learn_sizes(t, routine->slots.at[slot].type, &frame.slots[slot].tensor.shape);
        }
        for (size_t j = 0; j < stage->outputs.count; j++) {
            int slot = stage->outputs.at[j];
            const Node *node = &routine->nodes.at[routine->slots.at[slot].producer];
            learn_elements(t, op_result(node->op, slot - node->first_result), &frame.slots[slot]);
        }
    }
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
        listing->state_bytes +
        layout_workspace(t->scratch, t->buffers.at, (int)t->buffers.count, tracer_position(t));
    if (bytes > UINT32_MAX) {
        status_unwind(fail(RN_EXHAUSTED, "the workspace would take more than 4 GB"));
    }
    for (size_t i = 0; i < t->relocations.count; i++) {
        const Relocation *relocation = &t->relocations.at[i];
        listing->plan.at[relocation->word] +=
            (uint32_t)(listing->state_bytes + t->buffers.at[relocation->buffer].offset);
    }
    listing->workspace_bytes = (size_t)int_max((int64_t)listing->workspace_bytes, (int64_t)bytes);
    listing->base_count = (int)int_max(listing->base_count, t->base_count);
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
    REQUIRE(
        t->refusals.size == 0, RN_UNSUPPORTED,
        "some nodes cannot be compiled to C; leave them out with --feed and --fetch, or run the "
        "model with the library:%s",
        text_string(&t->refusals));
    tracing->traced->results = NEW_ARRAY(t->listing->arena, Shape, routine->results.count);
    for (size_t i = 0; i < routine->results.count; i++) {
        tracing->traced->results[i] = results[i].tensor.shape;
        tracer_copy(t, NULL, &(Traveller){results[i].tensor, {first_result + (uint32_t)i}},
                    &results[i]);
    }
    tracer_command(t, PLAN_END, NULL);
    place_in_workspace(t);
    return OK;
}

Status listing_trace(Listing *listing, const Routine *routine, const Tensor *arguments,
                     Traced *traced) {
    Arena *scratch = arena_create(listing->arena);
    Tracing tracing = {{listing, scratch, .first_line = listing->lines.count,
                        .base_count = PLAN_BASE_FIRST_FREE, .sizes = {.arena = scratch},
                        .refusals = {.arena = scratch}},
                       routine,
                       arguments,
                       traced};
    traced->start = (uint32_t)listing->plan.count;
    size_t data_count = listing->data.count;
    tracing.tracer.bound_plans = arena_create(listing->arena);
    Status status = status_protect(trace_function, &tracing);
    if (status) {
        listing->plan.count = traced->start;
        listing->lines.count = tracing.tracer.first_line;
    }
    // New data may lie in the bound plans.
    if (listing->data.count == data_count) {
        arena_free(tracing.tracer.bound_plans);
    }
    arena_free(scratch);
    return status;
}
