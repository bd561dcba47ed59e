// What the passes on loops share.
#pragma once

#include "passes/pass.h"
#include "passes/regions.h"

// Drops the carried values, sequences and results of loops and branches that nothing needs, and
// dead ops with them.
void prune_regions(Arena *scratch, Op *function);
// Moves what is the same on every trip to before the loop.
void hoist_invariants(Op *loop);
// Gives lists that a scan pushes to or pops from once a trip a fixed length.
void settle_lists(Op *scan);

// Arranges for a loop's body to change parts of its values where they lie.
void update_in_place(Block *body);

// ---- The parts of a scan ----

static inline int scan_carried_count(const Op *scan) {
    return (int)op_int(scan, "carried", 0);
}

static inline Value *scan_count(const Op *scan) {
    return op_operand(scan, scan->operand_count - 1);
}

static inline Value *scan_index(const Op *scan) {
    return op_body(scan, 0)->arguments.at[0];
}

// What the body sees of an operand.
static inline Value *scan_argument(const Op *scan, int operand) {
    return op_body(scan, 0)->arguments.at[operand + 1];
}

static inline Op *scan_yield(const Op *scan) {
    return op_body(scan, 0)->last;
}

// Returns the body's argument for a row of `whole`.
Value *scan_add_sequence(Op *scan, Value *whole);
// Returns the result that stacks `row`, and replaces `*scan`.
Value *scan_add_output(Op **scan, Value *row);
// Makes the body pass a carried value on unchanged, so that pruning drops it.
void scan_stop_carrying(Op *scan, int index);

// An integer that is `offset + i * step` on trip i.
typedef struct Affine {
    Value *offset; // a size from before the scan
    int64_t step;
} Affine;

// `outer` builds before the scan.
bool scan_affine(Builder *outer, const Op *scan, Value *value, Affine *affine);
// The lowest value that a step of 1 or -1 reaches; 0 if there are no trips.
Value *build_lowest(Builder *outer, const Op *scan, Affine affine);
