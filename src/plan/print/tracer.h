// Tracing a routine: it is bound stage by stage as the executor would, but its steps are listed.
// Every buffer gets a place in the workspace once the whole plan is known.
#pragma once

#include "plan/print/listing.h"

typedef struct Place {
    uint32_t base;
    int buffer; // among the tracer's, where the place is in one of those; else 0
    size_t offset;
} Place;

typedef struct Traveller {
    Tensor tensor; // has data only where that is known now
    Place place;
    bool is_placed; // a constant gets its place when a command first needs it
} Traveller;

typedef struct Relocation {
    size_t word;
    int buffer;
} Relocation;

typedef struct Tracer {
    Listing *listing;
    Arena *scratch, *bound_plans;
    ARRAY(Buffer) buffers; // their steps are lines of the plan; `index` is the depth that may write
    ARRAY(Relocation) relocations;
    size_t first_line;
    int depth, base_count;
    Table sizes; // from a symbol to its int64 value
    Text refusals;
} Tracer;

Traveller tracer_allocate(Tracer *t, DType dtype, const Shape *shape);
void tracer_command(Tracer *t, PlanCommand command, const Op *op);
void tracer_add_place(Tracer *t, Traveller *value);
void tracer_copy(Tracer *t, const Op *op, Traveller *to, Traveller *from);
// The number of the next line, among this plan's.
int tracer_position(const Tracer *t);

// `inputs` are the routine's arguments, then its captures. Returns its results. Faults unwind.
Traveller *trace_routine(Tracer *t, const Routine *routine, const Traveller *inputs);
void trace_control(Tracer *t, const Node *node, Traveller *operands, Traveller *results);
_Noreturn void trace_refuse(const Op *op, const char *reason);
