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
    const State *initial; // NULL takes every variable to start at zero
    int64_t max_size;     // of those that depend on data, or 0

    Words plan, parameters;
    ARRAY(Line) lines;
    ARRAY(KernelId) kernels;
    ARRAY(Datum) data;
    size_t data_bytes;
    size_t borrowed_count;               // of those, the ones that are not copies
    size_t temporary_bytes, state_bytes; // the workspace holds these, in turn
    int base_count, buffer_count;        // the most that any plan or step needs
    Table variables;                     // from a name to its Variable
    uint32_t init_start;                 // of the plan that sets them
    Table parameter_index, data_index;
} Listing;

Listing *listing_create(Arena *arena, const Planner *planner, const State *initial,
                        int64_t max_size);
// Lists the plan that sets the variables, once all others are listed.
void listing_finish(Listing *listing);

static inline size_t listing_workspace_bytes(const Listing *listing) {
    return listing->temporary_bytes + listing->state_bytes;
}

// A fault that names every op in the routine that no kernel runs; else OK.
MUST_CHECK Status listing_check(Arena *scratch, const Routine *routine);

typedef struct TracedResult {
    Shape shape;        // the largest
    unsigned free_axes; // a bit for each whose size depends on data
} TracedResult;

// A function's plan for one set of input shapes. It never starts at 0.
typedef struct Traced {
    uint32_t start;
    TracedResult *results;
} Traced;

// Argument i is at base `PLAN_BASE_FIRST_FREE + i`, and the results follow the arguments. Each
// result has MAX_RANK int64s at PLAN_BASE_SIZES, for its free axes. After a
// fault the plan is as it was.
MUST_CHECK Status listing_trace(Listing *listing, const Routine *routine, const Tensor *arguments,
                                Traced *traced);

// ---- Within the printer ----

// Offsets in the data, and in the parameters. Equal contents share one.
size_t listing_add_data(Listing *listing, const void *data, size_t bytes, size_t element_size);
uint32_t listing_add_parameters(Listing *listing, const void *parameters, size_t bytes);
// The offset in the state of the variable that an op reads or writes. False unless it starts with
// the shape of `value`.
bool listing_add_variable(Listing *listing, const Op *op, const Tensor *value, size_t *offset);
// The fault for a list of nodes, each on a new line; OK if it is empty.
MUST_CHECK Status listing_refusal(Text *nodes);
uint32_t listing_add_kernel(Listing *listing, KernelId kernel);
void listing_start_line(Listing *listing, PlanCommand command, const char *node,
                        const char *kernel);
// Unwinds if the value, or the plan, is too large.
void listing_add_word(Listing *listing, uint64_t word);
