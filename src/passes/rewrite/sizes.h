// Finding each symbolic size at its source. An `rn.dim` of an inner tensor would count as a second
// use of it, and so hold up folding into weights and fusion.
#pragma once

#include "ops/build.h"

// What a walk in program order has seen so far. Start with {.table = {.arena = scratch}}.
typedef struct SizeSources {
    Table table;
} SizeSources;

// Gives a symbol to each size of the value that has none, and notes the value as their source.
void sizes_note(SizeSources *sources, Module *module, Value *value);
// For an op that gives a size: an earlier or cheaper value that equals it, built before the op if
// need be. NULL where the op is itself the source.
Value *sizes_resolve(SizeSources *sources, Op *op);
// Keeps in a value's new type and facts what the old ones knew better, and the old symbols where
// the new ones tell nothing, so that what other values say of them stays true.
void sizes_keep(Module *module, Value *value, const Type *old_type, const Size *old_facts);

// One step of a SizeFormula other than an atom, given the values of its two sizes.
Value *build_size_op(Builder *b, SizeOp op, Value *x, Value *y);

// Whether an op that a walk in program order has reached may use a value seen earlier in it.
bool value_is_in_scope(const Value *value, const Op *op);

// Whether the sum of `weights[i] * sizes[i]` is the same number for all values of the symbols.
bool sizes_sum_is_known(Symbols *symbols, const Size *sizes, const int *weights, int count,
                        int64_t *sum);
