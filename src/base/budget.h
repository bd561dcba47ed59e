// Limits on the memory of a tree of arenas, and on the time of the work that fills it.
#pragma once

#include "base/arena.h"
#include "base/pages.h"

#include <stdatomic.h>

// What ends a piece of work early. All zeros leaves only the default limit on processor time.
typedef struct WorkLimits {
    double timeout; // seconds, in place of that limit
    bool (*should_stop)(void *context);
    void *context;
} WorkLimits;

typedef struct Budget {
    // The owner sets these. The tree may hold `bytes`, and `growth` more for each byte of input.
    // With `growth`, the machine's memory is a limit too. With neither, there is none.
    const char *holder; // for messages
    size_t bytes, growth;
    size_t input_bytes; // files that the tree opens are added

    atomic_size_t held, machine_bytes;
    Slab slab; // serves the tree while it recycles
    // Of the work in progress.
    bool is_working;
    WorkLimits limits;
    int64_t start_ns, processor_start_ns, next_question_ns;
    Status fault;
} Budget;

// The root's, which lasts until the last of the tree's memory is freed.
Budget *arena_budget(Arena *arena);
// SIZE_MAX for none. This leaves the machine's memory out.
size_t budget_limit(const Budget *budget);

// Unwinds unless there is room for so many more bytes. The second then counts them as held.
void budget_check(Budget *budget, size_t bytes);
void budget_charge(Budget *budget, size_t bytes);
// pages_allocate_dense() and pages_free(), counted.
void *budget_allocate(Budget *budget, size_t bytes) __attribute__((returns_nonnull));
void budget_free(Budget *budget, void *block, size_t bytes);

// Runs `body` protected, on one thread. Once a limit is passed, every allocation in the tree
// unwinds and that fault is the result, so code that shrugs off a fault cannot hide this one.
// Within another run, it has a clock of its own, but that run's `should_stop`, and its fault ends
// both.
MUST_CHECK Status budget_run(Budget *budget, WorkLimits limits, Status (*body)(void *context),
                             void *context);
// Within budget_run(), the fault once a limit is passed. Arenas ask as they grow.
MUST_CHECK Status budget_poll(Budget *budget);
