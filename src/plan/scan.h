// What the files that run control ops share.
#pragma once

#include "plan/executor.h"

// Runs a region whose arguments are in place.
MUST_CHECK Status control_run_region(Executor *executor, const Node *node, int region,
                                     const Held *operands, Held **results);
void held_release(Executor *executor, Held *values, size_t count);

// A scan on its way. Its operands are the carried values, the sequences, the count, then captures.
typedef struct Scan {
    const Node *node;
    Held *operands, *results;
    Held *carried; // the values that the next trip takes
    int carried_count;
    bool reverse;
    int64_t count, trip;
} Scan;

static inline int64_t scan_row_index(const Scan *scan) {
    return scan->reverse ? scan->count - 1 - scan->trip : scan->trip;
}

// Runs one scan, or two that do not depend on each other. Each has only its first three fields.
// Takes over the references in their operands, and fills their results.
MUST_CHECK Status scans_run(Executor *executor, Scan *scans, int count);

// A scan is steady where every trip runs the same steps on buffers of the same sizes. Its trips
// then only move pointers.
typedef struct Steady Steady;
// Call it after a trip. NULL unless the scan is steady.
Steady *steady_create(Executor *executor, Scan *scan);
// Runs the trips that are left. `other` may be NULL.
MUST_CHECK Status steady_run(Executor *executor, Steady *steady, Steady *other);

// The plan that a routine of one bound stage ran last, and the shapes of that stage's inputs.
// NULL for other routines.
const Bound *routine_latest_plan(Executor *executor, const Routine *routine, const Tensor **inputs);
const Bound *stage_latest_plan(const StageCache *cache, const Tensor **inputs);
// An emptied arena, which lasts until it is asked for again with this routine.
Arena *routine_loop_arena(Executor *executor, const Routine *routine);

// Whether this call has the pool of threads, or can take it now.
bool steps_take_threads(Executor *executor);
// As steps_run(), but `backwards` takes the tasks of one-row products from the last to the first:
// their weights then start with what is still in the cache from the trip before.
MUST_CHECK Status steps_run_trip(Executor *executor, const Bound *bound, char *const *bases,
                                 void **pointers, bool backwards);
