// What the tidy passes share. Together they leave, in each signature and initializer:
//  - one block of source ops in the order of their effects, without calls or executor ops;
//  - control flow as tf.WhileRegion, tf.IfRegion and tf.CaseRegion, which capture invariants;
//  - constants for variables that no signature writes, and an `rn.global` for each of the others.
#pragma once

#include "formats/tensorflow/op_traits.h"
#include "passes/pass.h"

bool function_is_entry(const Op *function);
// A module without entries, as in a test of one pass, has all of its functions treated as such.
bool module_has_entries(const Module *module);

typedef Status TidyStep(PassContext *context, Op *function, void *data);
// Runs `step` on each function with a body, or just on the entries. In a module with entries, a
// fault stays with its function as ENTRY_FAULT, unless that is an initializer.
MUST_CHECK Status tidy_functions(PassContext *context, bool entries_only, TidyStep *step,
                                 void *data);

// The TRAIT flags of a tf.* op; else 0.
unsigned op_traits(const Op *op);
// Creates an op, whose results have the types of `like`, before `before` or at the block's end.
Op *tidy_insert(Block *block, Op *before, OpSpec spec, Values like);
void tidy_yield(Block *block, Location location, Values values);
// Of a region with one block that has it; else unwinds.
Op *region_terminator(const Op *op, int region);
