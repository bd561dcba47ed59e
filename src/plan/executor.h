// The executor: one caller's workspace and bound plans, and the running of routines on them.
#pragma once

#include "base/threads.h"
#include "plan/bound.h"
#include "plan/heap.h"

#include <stdatomic.h>

typedef struct Frame Frame;

typedef struct Executor {
    Arena *arena;
    const Planner *planner;
    ThreadPool *threads;

    // The owner may set these between calls; `cancelled` at any time.
    State *state;
    atomic_bool cancelled;
    int64_t timeout_ns;
    bool (*should_stop)(void *context);
    void *poll_context;
    void (*observer)(void *context, const rn_event *event);
    void *observer_context;

    const Routine *entry; // of the call
    Heap heap;
    ARRAY(Frame *) frames; // by routine number
    Arena *scratch;        // for one op, or one bind
    Arena *lasting;        // for the strings and variants of one call
    char *workspace;       // the temporaries of the stage that is running, then threads' scratch
    size_t workspace_bytes;
    bool wants_threads, has_threads;
    int steps_to_share; // though they are short
    const Op *current;  // what to blame for a fault
    int64_t deadline_ns, next_poll_ns;
    double cycles_since_poll;

    // What the last call returned, and the arenas of its strings and of the next call's.
    ARRAY(Held) returned;
    Arena *strings, *next_strings;
} Executor;

// Lives in `arena`, which the executor then has to itself.
Executor *executor_create(Arena *arena, const Planner *planner, ThreadPool *threads);
// Starts a call's clock, and forgets an earlier cancellation.
void executor_begin(Executor *executor);
// Runs a function's routine. The results last until the next call has ended. Never unwinds.
MUST_CHECK Status executor_call(Executor *executor, const Routine *routine, const Tensor *inputs,
                                const Held **results);
// Lends the memory of a result of the last call, if nothing else uses it; else returns NULL.
Loan *executor_lend(Executor *executor, size_t result);

// ---- Within the executor ----

// The places for a routine's inputs, to be filled with references that it takes over.
Held *routine_inputs(Executor *executor, const Routine *routine);
// The caller takes over the references in `*results`.
MUST_CHECK Status routine_run(Executor *executor, const Routine *routine, Held **results);
// Forgets the references that routines held when a fault stopped them.
void routines_abandon(Executor *executor);

typedef struct StageCache StageCache;
StageCache *stage_cache_create(Arena *arena, const PlanStage *stage);
// Runs a bound stage on the routine's held values, binding it first if its shapes are new.
MUST_CHECK Status stage_run(Executor *executor, const Routine *routine, const PlanStage *stage,
                            StageCache *cache, Held *held);
// Takes over the references in `operands`, and fills `results`.
MUST_CHECK Status control_run(Executor *executor, const Node *node, Held *operands, Held *results);
// Runs the steps, given the address of each buffer and room for one step's pointers.
MUST_CHECK Status steps_run(Executor *executor, const Bound *bound, char *const *bases,
                            void **pointers);
// Runs an op's `eval`. `e` has its op, tensors and allocator, and an owner that starts with a
// pointer to the executor.
MUST_CHECK Status executor_evaluate(Executor *executor, Evaluation *e, const void *id);

MUST_CHECK Status executor_poll(Executor *executor);

// Counts work done, and now and then checks for cancellation and the deadline.
static inline Status executor_advance(Executor *executor, double cycles) {
    enum { CYCLES_BETWEEN_POLLS = 1 << 19 };
    executor->cycles_since_poll += cycles;
    return executor->cycles_since_poll < CYCLES_BETWEEN_POLLS ? OK : executor_poll(executor);
}
