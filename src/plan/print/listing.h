// A listing: bound plans as the words of kernels/plan.h, with the constants that they read.
#pragma once

#include "kernels/plan.h"
#include "plan/bound.h"

typedef ARRAY(uint32_t) Words;

// A constant's place in the data.
typedef struct Datum {
    const void *data;
    size_t bytes, element_size, offset;
} Datum;

// Where a command starts, and the node that it runs for, if any.
typedef struct Line {
    size_t start;
    const char *node, *kernel;
} Line;

typedef struct Listing {
    Arena *arena;
    const Planner *planner;
    const State *initial;

    Words plan, parameters;
    ARRAY(Line) lines;
    ARRAY(KernelId) kernels;
    ARRAY(Datum) data;
    size_t data_bytes;
    size_t workspace_bytes;
    int base_count, buffer_count; // the most that any plan or step needs
    Table variables;              // from a name to its offset in the workspace
    size_t state_bytes;           // variables come first
    Table parameter_index, data_index;
} Listing;

// Reserves room for the variables that have values, and lists the plan that sets them, at word 0.
Listing *listing_create(Arena *arena, const Planner *planner, const State *initial, Module *module);

// A fault that names every op in the routine that no kernel runs; else OK.
MUST_CHECK Status listing_check(Arena *scratch, const Routine *routine);

// A function's plan for one set of input shapes.
typedef struct Traced {
    uint32_t start;
    Shape *results;
} Traced;

// Argument i is at base `PLAN_BASE_FIRST_FREE + i`, and the results follow the arguments. After a
// fault the plan is as it was.
MUST_CHECK Status listing_trace(Listing *listing, const Routine *routine, const Tensor *arguments,
                                Traced *traced);

// ---- Within the printer ----

// Offsets in the data, and in the parameters. Equal contents share one.
size_t listing_add_data(Listing *listing, const void *data, size_t bytes, size_t element_size);
uint32_t listing_add_parameters(Listing *listing, const void *parameters, size_t bytes);
uint32_t listing_add_kernel(Listing *listing, KernelId kernel);
void listing_start_line(Listing *listing, PlanCommand command, const char *node,
                        const char *kernel);
// Unwinds if the value, or the plan, is too large.
void listing_add_word(Listing *listing, uint64_t word);
size_t dtype_scalar_size(DType dtype);
