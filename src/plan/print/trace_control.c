// Listing branches and loops as jumps. Their values lie in buffers of their own. A loop whose
// values change shape is listed once for each set of shapes that it can reach.
#include "plan/print/tracer.h"

#include "base/checked.h"

// A loop that reaches new shapes for this many trips, with no end in sight, is taken to grow.
enum { MAX_OPEN_TRIPS = 64 };

typedef struct Body {
    const Node *node;
    int region;
    const Traveller *operands; // the node's
} Body;

static Traveller *trace_region(Tracer *t, Traveller *arguments, void *context) {
    const Body *body = context;
    const Traveller *captures = body->operands + body->node->op->operand_count;
    for (int i = 0; i < body->region; i++) {
        captures += body->node->regions[i]->captures.count;
    }
    const Routine *routine = body->node->regions[body->region];
    Traveller *inputs = NEW_ARRAY(t->scratch, Traveller, routine->inputs.count);
    for (int i = 0; i < (int)routine->inputs.count; i++) {
        inputs[i] =
            i < routine->argument_count ? arguments[i] : captures[i - routine->argument_count];
    }
    t->depth++;
    Traveller *results = trace_routine(t, routine, inputs);
    t->depth--;
    return results;
}

static Traveller *trace_case(Tracer *t, const Node *node, Traveller *operands) {
    const Op *op = node->op;
    int first = 0, last = op->region_count - 1;
    if (operands[0].tensor.data) {
        int32_t index = *(const int32_t *)operands[0].tensor.data;
        first = last = index >= 0 && index < last ? index : last;
    }
    Join *join = join_create(t, op, op->result_count);
    for (int region = first; region <= last; region++) {
        size_t next = region < last ? tracer_jump(t, PLAN_CASE, op) : 0;
        if (next) {
            tracer_add_place(t, tracer_place(t, &operands[0]));
            listing_add_word(t->listing, (uint64_t)region);
        }
        join_add_arm(t, join, trace_region, NULL, &(Body){node, region, operands});
        if (next) {
            tracer_land(t, next);
        }
    }
    return join_finish(t, join, NULL);
}

// ---- Loops ----

// The shapes of the carried values at the start of a trip.
typedef struct Phase {
    Shape *shapes;
    int64_t trip;          // the first at which it is reached
    size_t top;            // its first word, once it is listed
    ARRAY(size_t) entries; // jumps to it
    size_t exit;           // the jump that leaves the loop from it
    bool must_go_on;
} Phase;

typedef struct Loop {
    const Node *node;
    Traveller *operands;
    int carried_count;
    Traveller *results; // the carried values, then the outputs
    ARRAY(Phase *) phases;
    Table phase_index;
    Phase *current;
    bool is_open;         // data decides whether it goes on
    int64_t first_repeat; // phases that are reached before this trip are reached just once
    int first_line;
    size_t first_relocation;
    const char *fault; // of the first trip whose shapes do not suit
    // For a scan.
    Traveller trips_done, index;
    Size most_trips;
} Loop;

// NULL for shapes that have grown past the user's bound.
static Phase *find_phase(Tracer *t, Loop *loop, const Traveller *values) {
    Shape *shapes = NEW_ARRAY(t->scratch, Shape, loop->carried_count + 1);
    int64_t grown = 0, trip = loop->current ? loop->current->trip + 1 : 0;
    for (int i = 0; i < loop->carried_count; i++) {
        for (int axis = 0; axis < values[i].tensor.shape.rank; axis++) {
            Size size = values[i].tensor.shape.dims[axis];
            grown = int_max(grown, size > loop->operands[i].tensor.shape.dims[axis] ? size : 0);
            shape_push(&shapes[i], size);
        }
    }
    int64_t most = t->listing->max_size;
    if (loop->is_open && most && grown > most) {
        return NULL;
    }
    TableEntry *entry = table_entry(
        &loop->phase_index, (String){(char *)shapes, (size_t)loop->carried_count * sizeof(Shape)});
    Phase *phase = entry->value;
    if (phase) {
        loop->first_repeat = int_min(loop->first_repeat, phase->trip);
        return phase;
    }
    if (loop->is_open && !most && grown && trip > MAX_OPEN_TRIPS) {
        trace_refuse(loop->node->op, "a value grows in it for as long as data decides; bound its "
                                     "sizes with --max-size");
    }
    phase = entry->value = NEW(t->scratch, Phase);
    *phase = (Phase){shapes, trip};
    ARRAY_PUSH(t->scratch, loop->phases, phase);
    return phase;
}

static bool is_in_carried(const Loop *loop, const Traveller *value, int except) {
    for (int i = 0; i < loop->carried_count; i++) {
        if (value->place.buffer == loop->results[i].place.buffer) {
            return i != except || value->place.offset != 0;
        }
    }
    return false;
}

// Makes the values the carried ones, and jumps to their phase.
static Traveller *go_round(Tracer *t, Traveller *values, void *context) {
    Loop *loop = context;
    const Op *op = loop->node->op;
    Phase *phase = find_phase(t, loop, values);
    if (!phase) {
        tracer_command(t, PLAN_FAIL, op);
        return values;
    }
    for (int i = 0; i < loop->carried_count; i++) {
        if (is_in_carried(loop, &values[i], i)) {
            Traveller aside = tracer_allocate(t, values[i].tensor.dtype, &values[i].tensor.shape);
            tracer_copy(t, op, aside.place, &values[i]);
            values[i] = aside;
        }
    }
    for (int i = 0; i < loop->carried_count; i++) {
        tracer_reshape(t, &loop->results[i], &values[i].tensor.shape);
        tracer_copy(t, op, loop->results[i].place, &values[i]);
    }
    ARRAY_PUSH(t->scratch, phase->entries, tracer_jump(t, PLAN_JUMP, op));
    return values;
}

static void let_body_write(Tracer *t, const Loop *loop, int depth) {
    for (int i = 0; i < loop->carried_count; i++) {
        t->buffers.at[loop->results[i].place.buffer].index = depth;
    }
}

static void use_from_before(Tracer *t, const Loop *loop, const Traveller *value) {
    Buffer *buffer = &t->buffers.at[value->place.buffer];
    if (buffer->first_step < 0) {
        buffer->first_step = buffer->last_step = loop->first_line - 1;
    }
}

// A row of `whole` that moves with the loop's index.
static Traveller point_at_row(Tracer *t, const Loop *loop, Traveller *whole) {
    Traveller row = {{whole->tensor.dtype, SCALAR_SHAPE}, {(uint32_t)t->base_count++}, true};
    for (int axis = 1; axis < whole->tensor.shape.rank; axis++) {
        shape_push(&row.tensor.shape, whole->tensor.shape.dims[axis]);
    }
    tracer_command(t, PLAN_ROW, loop->node->op);
    listing_add_word(t->listing, row.place.base);
    tracer_add_place(t, tracer_place(t, whole));
    tracer_add_place(t, loop->index.place);
    listing_add_word(t->listing, tensor_bytes(&row.tensor));
    return row;
}

static void store_row(Tracer *t, Loop *loop, Traveller *output, Traveller *row) {
    Shape shape = SHAPE(loop->most_trips);
    for (int axis = 0; axis < row->tensor.shape.rank; axis++) {
        shape_push(&shape, row->tensor.shape.dims[axis]);
    }
    if (!output->is_placed) {
        *output = tracer_allocate(t, row->tensor.dtype, &shape);
        use_from_before(t, loop, output);
    }
    if (traveller_free_axes(row) || !shape_equal(&shape, &output->tensor.shape)) {
        trace_refuse(loop->node->op, "the shape of the rows that it gives depends on data");
    }
    tracer_copy(t, loop->node->op, point_at_row(t, loop, output).place, row);
}

static bool is_scan(const Loop *loop) {
    return op_code(loop->node->op) == OP_SCAN;
}

static const int64_t *known_trips(const Loop *loop) {
    return is_scan(loop) ? loop->operands[loop->node->op->operand_count - 1].tensor.data : NULL;
}

// These two list the test that starts a trip, and return whether it can pass.

static bool start_while_trip(Tracer *t, Loop *loop) {
    Traveller *goes_on = trace_region(t, loop->results, &(Body){loop->node, 0, loop->operands});
    const uint8_t *known = goes_on->tensor.data;
    loop->is_open = !known;
    loop->current->must_go_on = known && *known;
    loop->current->exit = tracer_jump(t, PLAN_UNLESS, loop->node->op);
    tracer_add_place(t, tracer_place(t, goes_on));
    return !known || *known;
}

static bool start_scan_trip(Tracer *t, Loop *loop) {
    const Op *op = loop->node->op;
    loop->is_open = !size_is_known(loop->most_trips);
    loop->current->exit = tracer_jump(t, PLAN_TRIP, op);
    tracer_add_place(t, loop->trips_done.place);
    tracer_add_place(t, tracer_place(t, &loop->operands[op->operand_count - 1]));
    tracer_add_place(t, loop->index.place);
    listing_add_word(t->listing, op_bool(op, "reverse", false));
    // Even with no trip, the body shows the shape of a row.
    return loop->is_open || loop->current->trip < int_max(loop->most_trips, 1);
}

static Traveller *trace_scan_body(Tracer *t, Loop *loop) {
    const Op *op = loop->node->op;
    Traveller *arguments = NEW_ARRAY(t->scratch, Traveller, op->operand_count);
    arguments[0] = loop->index;
    if (loop->most_trips > 0) {
        scope_learn_range(t, op_body(op, 0)->arguments.at[0], (Range){0, loop->most_trips - 1});
    }
    for (int i = 0; i < op->operand_count - 1; i++) {
        arguments[1 + i] =
            i < loop->carried_count ? loop->results[i] : point_at_row(t, loop, &loop->operands[i]);
    }
    Traveller *yielded = trace_region(t, arguments, &(Body){loop->node, 0, loop->operands});
    for (int i = loop->carried_count; i < op->result_count; i++) {
        store_row(t, loop, &loop->results[i], &yielded[i]);
    }
    return yielded;
}

static Traveller *trace_trip(Tracer *t, Traveller *carried, void *context) {
    Loop *loop = context;
    int bases = t->base_count;
    Traveller *yielded = is_scan(loop)
                             ? trace_scan_body(t, loop)
                             : trace_region(t, carried, &(Body){loop->node, 1, loop->operands});
    for (int i = 0; i < loop->carried_count; i++) {
        yielded[i].choice = traveller_free_axes(&yielded[i]) ? yielded[i].choice : NULL;
    }
    tracer_fork(t, loop->node->op, yielded, loop->carried_count, 0, go_round, loop);
    t->listing->base_count = (int)int_max(t->listing->base_count, t->base_count);
    t->base_count = bases;
    return carried;
}

static void trace_phase(Tracer *t, Loop *loop) {
    loop->current->top = t->listing->plan.count;
    for (int i = 0; i < loop->carried_count; i++) {
        loop->results[i].tensor.shape = loop->current->shapes[i];
    }
    if ((is_scan(loop) ? start_scan_trip : start_while_trip)(t, loop)) {
        let_body_write(t, loop, t->depth + 1);
        tracer_try(t, trace_trip, loop->results, loop, &loop->fault);
        let_body_write(t, loop, t->depth);
    } else {
        tracer_command(t, PLAN_FAIL, NULL);
    }
}

static bool can_end(const Loop *loop, const Phase *phase) {
    const int64_t *trips = known_trips(loop);
    return trips ? phase->trip == int_max(*trips, 0) ||
                       (phase->trip >= loop->first_repeat && phase->trip < *trips)
                 : !phase->must_go_on;
}

static _Noreturn void fail_loop(const Loop *loop) {
    status_unwind(
        loop->fault ? fail(RN_INVALID_ARGUMENT, "%s", loop->fault)
                    : node_fault(fail(RN_INVALID_ARGUMENT, "the loop never ends"), loop->node->op));
}

// Lands the exits. Where there are several phases, the results follow which one was the last.
static void leave_loop(Tracer *t, Loop *loop) {
    int64_t count = (int64_t)loop->phases.count;
    Choice *choice = tracer_new_choice(t, count);
    bool ends = false;
    for (int64_t i = 0; i < count; i++) {
        Phase *phase = loop->phases.at[i];
        ends |= can_end(loop, phase);
        if (count > 1) {
            Traveller number = tracer_integer(t, i);
            tracer_land(t, phase->exit);
            tracer_copy(t, NULL, choice->place, &number);
            phase->exit = tracer_jump(t, PLAN_JUMP, NULL);
        }
    }
    for (int i = 0; i < loop->node->op->result_count; i++) {
        ends &= loop->results[i].is_placed;
    }
    if (!ends) {
        fail_loop(loop);
    }
    for (int64_t i = 0; i < count; i++) {
        tracer_land(t, loop->phases.at[i]->exit);
    }
    for (int i = 0; i < loop->carried_count; i++) {
        Tensor *forms = NEW_ARRAY(t->scratch, Tensor, count);
        for (int64_t j = 0; j < count; j++) {
            const Phase *phase = loop->phases.at[j];
            forms[j] = (Tensor){loop->results[i].tensor.dtype,
                                can_end(loop, phase) ? phase->shapes[i] : UNKNOWN_SHAPE};
        }
        loop->results[i] = traveller_with_forms(loop->results[i].place, choice, forms);
    }
}

static void trace_phases(Tracer *t, Loop *loop) {
    for (int i = 0; i < loop->carried_count; i++) {
        const Tensor *initial = &loop->operands[i].tensor;
        loop->results[i] = tracer_allocate(t, initial->dtype, &initial->shape);
    }
    go_round(t, loop->operands, loop);
    loop->first_line = tracer_position(t);
    loop->first_relocation = t->relocations.count;
    for (int i = 0; i < loop->carried_count; i++) {
        use_from_before(t, loop, &loop->results[i]); // even one that starts empty
    }
    for (size_t i = 0; i < loop->phases.count; i++) {
        loop->current = loop->phases.at[i];
        trace_phase(t, loop);
    }
    for (size_t i = 0; i < loop->phases.count; i++) {
        const Phase *phase = loop->phases.at[i];
        for (size_t j = 0; j < phase->entries.count; j++) {
            t->listing->plan.at[phase->entries.at[j]] = (uint32_t)phase->top;
        }
    }
    // What was there before the loop, and is used in it, lasts to its end.
    for (size_t i = loop->first_relocation; i < t->relocations.count; i++) {
        Buffer *buffer = &t->buffers.at[t->relocations.at[i].buffer];
        if (buffer->first_step < loop->first_line) {
            buffer->last_step = tracer_position(t) - 1;
        }
    }
    leave_loop(t, loop);
}

// Settles how many rows the scan can read and write.
static void start_scan(Tracer *t, Loop *loop) {
    const Op *op = loop->node->op;
    int last = op->operand_count - 1;
    Traveller *count = &loop->operands[last], zero = tracer_integer(t, 0);
    loop->carried_count = (int)op_int(op, "carried", 0);
    Size rows = SIZE_UNKNOWN;
    for (int i = loop->carried_count; i < last; i++) {
        Size size = loop->operands[i].tensor.shape.dims[0];
        rows = rows == SIZE_UNKNOWN ? size : int_min(rows, size);
    }
    if (!count->tensor.data && (rows != SIZE_UNKNOWN || loop->carried_count < op->result_count)) {
        tracer_choose(t, op, op_operand(op, last), count, rows, true);
    }
    loop->most_trips = known_trips(loop) ? int_max(*known_trips(loop), 0)
                       : count->choice   ? count->choice->count - 1
                                         : SIZE_UNKNOWN;
    if (rows != SIZE_UNKNOWN && loop->most_trips > rows) {
        status_unwind(
            node_fault(fail(RN_INVALID_ARGUMENT, "a loop reads past the end of a sequence"), op));
    }
    loop->trips_done = tracer_allocate(t, DT_I64, &SCALAR_SHAPE);
    loop->index = tracer_allocate(t, DT_I64, &SCALAR_SHAPE);
    tracer_copy(t, op, loop->trips_done.place, &zero);
}

static Traveller *trace_loop(Tracer *t, Traveller *operands, void *context) {
    const Node *node = context;
    const Op *op = node->op;
    size_t bytes = (size_t)node->operand_count * sizeof *operands;
    Loop loop = {node,
                 (Traveller *)arena_copy(t->scratch, operands, bytes),
                 op->operand_count,
                 NEW_ARRAY(t->scratch, Traveller, op->result_count + 1),
                 .phase_index = {.arena = t->scratch},
                 .first_repeat = INT64_MAX};
    if (is_scan(&loop)) {
        start_scan(t, &loop);
    }
    trace_phases(t, &loop);
    for (int i = loop.carried_count; i < op->result_count; i++) {
        const Traveller *count = &loop.operands[op->operand_count - 1];
        loop.results[i] =
            count->choice ? tracer_first_rows(t, &loop.results[i], count) : loop.results[i];
    }
    return loop.results;
}

void trace_control(Tracer *t, const Frame *frame, const Node *node) {
    const Op *op = node->op;
    Traveller *operands = NEW_ARRAY(t->scratch, Traveller, node->operand_count);
    for (int i = 0; i < node->operand_count; i++) {
        operands[i] = frame->slots[node->operands[i]];
    }
    const Traveller *results = op_code(op) == OP_CASE
                                   ? trace_case(t, node, operands)
                                   : tracer_fork(t, op, operands, node->operand_count,
                                                 op->result_count, trace_loop, (void *)node);
    for (int i = 0; i < op->result_count; i++) {
        frame->slots[node->first_result + i] = results[i];
    }
}
