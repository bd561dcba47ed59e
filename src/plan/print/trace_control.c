// Listing branches and loops as jumps. Their values lie in buffers of their own.
#include "plan/print/tracer.h"

// Returns the word that is to hold the target.
static size_t start_jump(Tracer *t, PlanCommand command, const Op *op) {
    tracer_command(t, command, op);
    listing_add_word(t->listing, 0);
    return t->listing->plan.count - 1;
}

static void land_here(Tracer *t, size_t jump) {
    t->listing->plan.at[jump] = (uint32_t)t->listing->plan.count;
}

static Traveller *trace_region(Tracer *t, const Node *node, int region, const Traveller *operands,
                               const Traveller *arguments) {
    const Traveller *captures = operands + node->op->operand_count;
    for (int i = 0; i < region; i++) {
        captures += node->regions[i]->captures.count;
    }
    const Routine *routine = node->regions[region];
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

static void trace_case(Tracer *t, const Node *node, Traveller *operands, Traveller *results) {
    const Op *op = node->op;
    int last = op->region_count - 1;
    int first = 0;
    if (operands[0].tensor.data) {
        int32_t index = *(const int32_t *)operands[0].tensor.data;
        first = last = index >= 0 && index < last ? index : last;
    }
    size_t *exits = NEW_ARRAY(t->scratch, size_t, op->region_count);
    for (int region = first; region <= last; region++) {
        size_t next = region < last ? start_jump(t, PLAN_CASE, op) : 0;
        if (next) {
            tracer_add_place(t, &operands[0]);
            listing_add_word(t->listing, (uint64_t)region);
        }
        Traveller *yielded = trace_region(t, node, region, operands, NULL);
        for (int i = 0; i < op->result_count; i++) {
            if (region == first) {
                results[i] = tracer_allocate(t, yielded[i].tensor.dtype, &yielded[i].tensor.shape);
            }
            tracer_copy(t, op, &results[i], &yielded[i]);
        }
        if (next) {
            exits[region] = start_jump(t, PLAN_JUMP, op);
            land_here(t, next);
        }
    }
    for (int region = first; region < last; region++) {
        land_here(t, exits[region]);
    }
}

typedef struct Loop {
    const Op *op;
    Traveller *carried;
    int carried_count;
    size_t top;
    int first_line;
} Loop;

static Loop open_loop(Tracer *t, const Op *op, Traveller *initial, Traveller *carried, int count) {
    for (int i = 0; i < count; i++) {
        carried[i] = tracer_allocate(t, initial[i].tensor.dtype, &initial[i].tensor.shape);
        tracer_copy(t, op, &carried[i], &initial[i]);
    }
    return (Loop){op, carried, count, t->listing->plan.count, tracer_position(t)};
}

static void let_body_write(Tracer *t, const Loop *loop, int depth) {
    for (int i = 0; i < loop->carried_count; i++) {
        t->buffers.at[loop->carried[i].place.buffer].index = depth;
    }
}

static bool is_in_carried(const Loop *loop, const Traveller *value, int except) {
    for (int i = 0; i < loop->carried_count; i++) {
        if (value->place.buffer == loop->carried[i].place.buffer) {
            return i != except;
        }
    }
    return false;
}

static void close_loop(Tracer *t, const Loop *loop, Traveller *yielded) {
    for (int i = 0; i < loop->carried_count; i++) {
        if (is_in_carried(loop, &yielded[i], i)) {
            Traveller aside = tracer_allocate(t, yielded[i].tensor.dtype, &yielded[i].tensor.shape);
            tracer_copy(t, loop->op, &aside, &yielded[i]);
            yielded[i] = aside;
        }
    }
    for (int i = 0; i < loop->carried_count; i++) {
        tracer_copy(t, loop->op, &loop->carried[i], &yielded[i]);
    }
    tracer_command(t, PLAN_JUMP, loop->op);
    listing_add_word(t->listing, loop->top);
    let_body_write(t, loop, t->depth);
    // What was there before the loop, and is used in it, lasts to its end.
    for (size_t i = 1; i < t->buffers.count; i++) {
        Buffer *buffer = &t->buffers.at[i];
        if (buffer->first_step >= 0 && buffer->first_step < loop->first_line &&
            buffer->last_step >= loop->first_line) {
            buffer->last_step = tracer_position(t) - 1;
        }
    }
}

static void trace_while(Tracer *t, const Node *node, Traveller *operands, Traveller *results) {
    Loop loop = open_loop(t, node->op, operands, results, node->op->operand_count);
    Traveller *goes_on = trace_region(t, node, 0, operands, results);
    size_t exit = start_jump(t, PLAN_UNLESS, node->op);
    tracer_add_place(t, goes_on);
    let_body_write(t, &loop, t->depth + 1);
    close_loop(t, &loop, trace_region(t, node, 1, operands, results));
    land_here(t, exit);
}

// A row of `whole` that moves with the loop's index.
static Traveller point_at_row(Tracer *t, const Op *op, Traveller *whole, Traveller *index) {
    Traveller row = {{whole->tensor.dtype, SCALAR_SHAPE}, {(uint32_t)t->base_count++}, true};
    for (int axis = 1; axis < whole->tensor.shape.rank; axis++) {
        shape_push(&row.tensor.shape, whole->tensor.shape.dims[axis]);
    }
    tracer_command(t, PLAN_ROW, op);
    listing_add_word(t->listing, row.place.base);
    tracer_add_place(t, whole);
    tracer_add_place(t, index);
    listing_add_word(t->listing, tensor_bytes(&row.tensor));
    return row;
}

static int64_t trips_of(const Op *op, const Traveller *operands, int carried) {
    int last = op->operand_count - 1;
    if (!operands[last].tensor.data && (carried < last || carried < op->result_count)) {
        trace_refuse(op, "the number of rows that it reads or writes depends on data");
    }
    int64_t trips = operands[last].tensor.data ? *(const int64_t *)operands[last].tensor.data : 0;
    for (int i = carried; i < last; i++) {
        if (trips > operands[i].tensor.shape.dims[0]) {
            status_unwind(node_fault(
                fail(RN_INVALID_ARGUMENT, "a loop reads past the end of a sequence"), op));
        }
    }
    return trips < 0 ? 0 : trips;
}

static void trace_scan(Tracer *t, const Node *node, Traveller *operands, Traveller *results) {
    static const int64_t zero = 0;
    const Op *op = node->op;
    int last = op->operand_count - 1;
    int carried = (int)op_int(op, "carried", 0);
    int64_t count = trips_of(op, operands, carried);
    Traveller trips = tracer_allocate(t, DT_I64, &SCALAR_SHAPE);
    tracer_copy(t, op, &trips, &(Traveller){{DT_I64, SCALAR_SHAPE, (void *)&zero}});
    Loop loop = open_loop(t, op, operands, results, carried);

    Traveller *arguments = NEW_ARRAY(t->scratch, Traveller, op->operand_count);
    Traveller *index = &arguments[0];
    *index = tracer_allocate(t, DT_I64, &SCALAR_SHAPE);
    size_t exit = start_jump(t, PLAN_TRIP, op);
    tracer_add_place(t, &trips);
    tracer_add_place(t, &operands[last]);
    tracer_add_place(t, index);
    listing_add_word(t->listing, op_bool(op, "reverse", false));
    for (int i = 0; i < last; i++) {
        arguments[1 + i] = i < carried ? results[i] : point_at_row(t, op, &operands[i], index);
    }
    let_body_write(t, &loop, t->depth + 1);
    Traveller *yielded = trace_region(t, node, 0, operands, arguments);
    for (int i = carried; i < op->result_count; i++) {
        Shape shape = SHAPE(count);
        for (int axis = 0; axis < yielded[i].tensor.shape.rank; axis++) {
            shape_push(&shape, yielded[i].tensor.shape.dims[axis]);
        }
        results[i] = tracer_allocate(t, yielded[i].tensor.dtype, &shape);
        t->buffers.at[results[i].place.buffer].first_step = loop.first_line - 1;
        Traveller row = point_at_row(t, op, &results[i], index);
        tracer_copy(t, op, &row, &yielded[i]);
    }
    close_loop(t, &loop, yielded);
    land_here(t, exit);
}

void trace_control(Tracer *t, const Node *node, Traveller *operands, Traveller *results) {
    OpCode code = op_code(node->op);
    (code == OP_CASE    ? trace_case
     : code == OP_WHILE ? trace_while
                        : trace_scan)(t, node, operands, results);
}
