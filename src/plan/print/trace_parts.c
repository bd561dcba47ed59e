// Listing a stage in which sizes depend on data. It is cut into runs of nodes that follow the same
// choices, so that no node is listed more often than its own sizes ask.
#include "plan/print/tracer.h"

#include "base/checked.h"

// Past this many choices in one node, its arms would not fit in a plan anyway.
enum { MAX_RUN_CHOICES = 16 };

typedef struct Choices {
    int count;
    const Choice *at[MAX_RUN_CHOICES];
} Choices;

// The stage's routine, copied so that a run can be made a stage of it.
typedef struct Cutter {
    Tracer *tracer;
    const Routine *original;
    Frame frame;
    Routine *routine;
    PlanStage run;
    bool *varies; // for each slot that the run gives: whether it follows the run's choices
} Cutter;

static bool has_choice(const Choices *choices, const Choice *choice) {
    for (int i = 0; i < choices->count; i++) {
        if (choices->at[i] == choice) {
            return true;
        }
    }
    return false;
}

static void add_choice(Choices *choices, const Choice *choice) {
    if (choice && !has_choice(choices, choice) && choices->count < MAX_RUN_CHOICES) {
        choices->at[choices->count++] = choice;
    }
}

// A value from before the run, without a choice that only tells elements which no size needs.
static Traveller input_at(const Cutter *c, int slot) {
    Traveller value = c->frame.slots[slot];
    if (value.choice && !traveller_free_axes(&value) &&
        !(c->original->slots.at[slot].gives_size && traveller_is_known(&value))) {
        value.choice = NULL;
    }
    return value;
}

static bool is_from_run(const Cutter *c, int slot) {
    return c->routine->slots.at[slot].producer >= c->run.first;
}

static bool is_known(const Cutter *c, int slot) {
    if (is_from_run(c, slot)) {
        return c->routine->nodes.at[c->routine->slots.at[slot].producer].at_bind;
    }
    Traveller value = input_at(c, slot);
    return traveller_is_known(&value);
}

// The first size operand that only a run can give; else -1.
static int unknown_size(const Cutter *c, const Node *node) {
    int first = node->def->flags & OP_SIZED ? node->def->first_size : node->operand_count;
    for (int i = first; i < node->operand_count; i++) {
        if (!is_known(c, node->operands[i])) {
            return i;
        }
    }
    return -1;
}

// The most that the op itself allows of a size operand.
static Size size_limit(const Cutter *c, const Node *node, int operand) {
    const Shape *x = &c->frame.slots[node->operands[0]].tensor.shape;
    switch (op_code(node->op)) {
    case OP_SLICE:
        return x->dims[operand - node->def->first_size];
    case OP_TOP_K:
        return x->dims[x->rank - 1];
    case OP_RESHAPE:
        return shape_count(x) > 0 ? shape_count(x) : SIZE_UNKNOWN;
    default:
        return SIZE_UNKNOWN;
    }
}

// Fails unless each of the integers is from 0 to the rows of `whole` less one, plus `slack`.
static void check_below_rows(Tracer *t, const Op *op, Traveller *integers, const Traveller *whole,
                             int slack) {
    Place count = tracer_measure(t, integers, measure_count, 0);
    Place rows = tracer_measure(t, whole, measure_size, 0);
    tracer_command(t, PLAN_BELOW, op);
    tracer_add_place(t, tracer_place(t, integers));
    tracer_add_place(t, count);
    tracer_add_place(t, rows);
    listing_add_word(t->listing, dtype_size(integers->tensor.dtype));
    listing_add_word(t->listing, (uint64_t)slack);
}

// The first rows of a tensor are where they are, however many. Returns whether the node is that.
static bool take_first_rows(Cutter *c, const Node *node) {
    if (op_code(node->op) != OP_SLICE || node->operand_count < 3) {
        return false;
    }
    Traveller *slots = c->frame.slots, *x = &slots[node->operands[0]];
    Traveller *rows = &slots[node->operands[2]];
    const int64_t *starts = slots[node->operands[1]].tensor.data;
    Ints steps = op_ints(node->op, "steps");
    bool fits = starts && rows->choice && traveller_free_axes(x) <= 1;
    for (int axis = 0; fits && axis < x->tensor.shape.rank; axis++) {
        const int64_t *size = slots[node->operands[2 + axis]].tensor.data;
        fits = starts[axis] == 0 && (steps.count == 0 || steps.at[axis] == 1) &&
               (axis == 0 || (size && *size == x->tensor.shape.dims[axis]));
    }
    if (!fits) {
        return false;
    }
    check_below_rows(c->tracer, node->op, rows, x, 1);
    slots[node->first_result] = tracer_first_rows(c->tracer, x, rows);
    return form_can_occur(&slots[node->first_result].tensor);
}

// Whether the node picks rows whose number matters only to its check of the indices.
static bool picks_from_some_rows(const Cutter *c, const Node *node) {
    if (op_code(node->op) != OP_GATHER || op_int(node->op, "axis", 0) != 0) {
        return false;
    }
    const Traveller *x = &c->frame.slots[node->operands[0]];
    return traveller_free_axes(x) == 1 && shape_count(&x->tensor.shape) > 0 &&
           c->frame.slots[node->operands[1]].choice != x->choice;
}

// Adds the node to the run if it suits. The first node sets the run's choices.
static bool extend_run(Cutter *c, Choices *run_choices) {
    Node *node = &c->routine->nodes.at[c->run.end];
    bool is_first = c->run.end == c->run.first, varies = false, at_bind = node->at_bind;
    Choices choices = {0};
    for (int i = 0; i < node->operand_count; i++) {
        int slot = node->operands[i];
        varies |= is_from_run(c, slot) && c->varies[slot];
        add_choice(&choices, is_from_run(c, slot) ? NULL : input_at(c, slot).choice);
        at_bind &= op_code(node->op) == OP_DIM || is_known(c, slot);
    }
    *run_choices = is_first ? choices : *run_choices;
    bool suits =
        unknown_size(c, node) < 0 && (varies || at_bind || choices.count == run_choices->count);
    for (int i = 0; i < choices.count; i++) {
        suits &= has_choice(run_choices, choices.at[i]);
    }
    if (!suits) {
        return false;
    }
    node->at_bind = at_bind;
    for (int i = 0; i < node->op->result_count; i++) {
        c->varies[node->first_result + i] =
            (varies || choices.count) &&
            (at_bind || !shape_is_static(value_shape(&node->op->results[i])));
    }
    c->run.end++;
    return true;
}

static Traveller *list_run(Tracer *t, Traveller *inputs, void *context) {
    const Cutter *c = context;
    return trace_steps(t, &c->frame, &c->run, inputs);
}

static void trace_run(Cutter *c, int end) {
    Tracer *t = c->tracer;
    Traveller *slots = c->frame.slots;
    const Node *node = &c->routine->nodes.at[c->run.first];
    int whole = -1;
    if (picks_from_some_rows(c, node)) {
        whole = node->operands[0];
        check_below_rows(t, node->op, &slots[node->operands[1]], &slots[whole], 0);
        end = c->run.first + 1;
    }
    Choices choices = {0};
    while (c->run.end < end && extend_run(c, &choices)) {
    }
    routine_list_stage(t->scratch, c->routine, &c->run);
    Traveller *inputs = NEW_ARRAY(t->scratch, Traveller, c->run.inputs.count);
    for (size_t i = 0; i < c->run.inputs.count; i++) {
        int slot = c->run.inputs.at[i];
        inputs[i] = input_at(c, slot);
        inputs[i].choice = slot == whole ? NULL : inputs[i].choice;
        c->routine->slots.at[slot].gives_size = traveller_is_known(&inputs[i]);
    }
    Traveller *outputs = tracer_fork(t, node->op, inputs, (int)c->run.inputs.count,
                                     (int)c->run.outputs.count, list_run, c);
    for (size_t i = 0; i < c->run.outputs.count; i++) {
        slots[c->run.outputs.at[i]] = outputs[i];
    }
}

void trace_in_parts(Tracer *t, const Frame *frame, const PlanStage *stage) {
    Routine copy = *frame->routine;
    copy.slots.at = (Slot *)arena_copy(t->scratch, copy.slots.at, copy.slots.count * sizeof(Slot));
    copy.nodes.at = (Node *)arena_copy(t->scratch, copy.nodes.at, copy.nodes.count * sizeof(Node));
    Cutter c = {t,
                frame->routine,
                {&copy, frame->slots},
                &copy,
                .varies = NEW_ARRAY(t->scratch, bool, copy.slots.count)};
    for (int first = stage->first; first < stage->end; first = c.run.end) {
        c.run = (PlanStage){STAGE_BOUND, first, first};
        const Node *node = &copy.nodes.at[first];
        for (int i; (i = unknown_size(&c, node)) >= 0;) {
            tracer_choose(t, node->op, op_operand(node->op, i), &frame->slots[node->operands[i]],
                          size_limit(&c, node, i), false);
        }
        if (take_first_rows(&c, node)) {
            c.run.end++;
        } else {
            trace_run(&c, stage->end);
        }
        frame_learn(t, frame, first, c.run.end);
    }
}
