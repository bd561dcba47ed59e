// Tracing a routine: it is bound stage by stage as the executor would, but its steps are listed.
// Every buffer gets a place in the workspace once the whole plan is known.
//
// A size that depends on data is a *choice* among all that it can be. Ops that meet it are bound
// once for each, as the arms of a switch, so they take the very steps that the library takes.
#pragma once

#include "plan/print/listing.h"

typedef struct Place {
    uint32_t base;
    int buffer; // among the tracer's, where the place is in one of those; else 0
    size_t offset;
} Place;

// An int64 in the workspace, from 0 to count - 1.
typedef struct Choice {
    Place place;
    int64_t count;
} Choice;

typedef struct Traveller {
    Tensor tensor; // has data only where that is known now; under a choice, the largest sizes
    Place place;
    bool is_placed; // a constant gets its place when a command first needs it
    // Where the shape or the known data follow a choice: one form for each of its values. A form
    // of unknown rank cannot occur.
    const Choice *choice;
    const Tensor *forms;
} Traveller;

typedef struct Relocation {
    size_t word;
    int buffer;
} Relocation;

// What is known of symbols, in one region or arm and those around it.
typedef struct Scope {
    Table ranges;
    struct Scope *outer;
} Scope;

typedef struct Tracer {
    Listing *listing;
    Arena *scratch;
    ARRAY(Buffer) buffers; // their steps are lines of the plan; `index` is the depth that may write
    ARRAY(Relocation) relocations;
    size_t first_line;
    int depth, base_count;
    Scope *scope;
    Table refused; // ops
    Text refusals;
} Tracer;

typedef struct Frame {
    const Routine *routine;
    Traveller *slots;
} Frame;

// All of these unwind on a fault.

// ---- commands.c ----

_Noreturn void trace_refuse(const Op *op, const char *reason);
Traveller tracer_allocate(Tracer *t, DType dtype, const Shape *shape);
// Gives a value that was allocated another shape. Its buffer only grows.
void tracer_reshape(Tracer *t, Traveller *value, const Shape *shape);
Traveller tracer_integer(Tracer *t, int64_t value);
// The number of the next line, among this plan's.
int tracer_position(const Tracer *t);
void tracer_command(Tracer *t, PlanCommand command, const Op *op);
void tracer_add_place(Tracer *t, Place place);
Place tracer_place(Tracer *t, Traveller *value);
// Starts a command that jumps, and returns the word that is to hold the target.
size_t tracer_jump(Tracer *t, PlanCommand command, const Op *op);
void tracer_land(Tracer *t, size_t jump);
void tracer_copy_bytes(Tracer *t, const Op *op, Place to, Place from, size_t bytes);
void tracer_copy(Tracer *t, const Op *op, Place to, Traveller *from);
// An int64 that holds `measure` of the value's present form.
typedef int64_t Measure(const Tensor *form, int axis);
Place tracer_measure(Tracer *t, const Traveller *value, Measure *measure, int axis);
Measure measure_size, measure_count;
// Sets the int64 at `to` to the choice times `scale`, plus `offset`.
void tracer_scale(Tracer *t, Place to, const Choice *choice, int64_t scale, int64_t offset);

// ---- ranges.c ----

// Either end may be SIZE_UNKNOWN.
typedef struct Range {
    Size low, high;
} Range;

void scope_open(Tracer *t);
void scope_close(Tracer *t);
void scope_learn_sizes(Tracer *t, const Type *type, const Traveller *value);
void scope_learn_range(Tracer *t, const Value *scalar, Range range);
// Gives the traveller its elements, if they follow from what is known.
void scope_fill_elements(Tracer *t, const Value *value, Traveller *traveller);
// Makes a choice of an int64 scalar that only a run gives, and checks it against its bound: the
// least of `most` (which may be SIZE_UNKNOWN), what its formula allows, and the user's.
// `trips` may be negative, which counts as 0.
void tracer_choose(Tracer *t, const Op *op, const Value *size, Traveller *value, Size most,
                   bool trips);

// ---- fork.c ----

static inline bool form_can_occur(const Tensor *form) {
    return form->shape.rank != RANK_UNKNOWN;
}

// The value that has these forms. It has no choice if they are all alike.
Traveller traveller_with_forms(Place place, const Choice *choice, const Tensor *forms);
// The axes whose size follows the choice, as bits.
unsigned traveller_free_axes(const Traveller *value);
// Whether all forms have data.
bool traveller_is_known(const Traveller *value);
Choice *tracer_new_choice(Tracer *t, int64_t count);
// As many rows as `count` says, which has a choice and is known.
Traveller tracer_first_rows(Tracer *t, Traveller *whole, const Traveller *count);

// Lists code that may not be reached, and returns its results.
typedef Traveller *Arm(Tracer *t, Traveller *inputs, void *context);
// An arm whose shapes do not suit the model fails when it is reached. This then returns NULL, and
// sets `*fault` if that is NULL.
Traveller *tracer_try(Tracer *t, Arm *arm, Traveller *inputs, void *context, const char **fault);

// Brings the results of several arms into one set of buffers. If no arm suits, the fault unwinds.
typedef struct Join Join;
Join *join_create(Tracer *t, const Op *op, int result_count);
void join_add_arm(Tracer *t, Join *join, Arm *arm, Traveller *inputs, void *context);
// `choice` numbers the arms, or is NULL.
Traveller *join_finish(Tracer *t, Join *join, const Choice *choice);

// Lists `arm` for every way that the inputs' choices can fall, with inputs that have no choice.
Traveller *tracer_fork(Tracer *t, const Op *op, Traveller *inputs, int input_count,
                       int result_count, Arm *arm, void *context);

// ---- Routines ----

// Lists a bound stage whose inputs have no choice, and returns its outputs.
Traveller *trace_steps(Tracer *t, const Frame *frame, const PlanStage *stage, Traveller *inputs);
// Lists a bound stage in which some size depends on data, and fills the frame's slots.
void trace_in_parts(Tracer *t, const Frame *frame, const PlanStage *stage);
// Learns from the results of some nodes.
void frame_learn(Tracer *t, const Frame *frame, int first, int end);
void trace_control(Tracer *t, const Frame *frame, const Node *node);
// `inputs` are the routine's arguments, then its captures. Returns its results.
Traveller *trace_routine(Tracer *t, const Routine *routine, const Traveller *inputs);
