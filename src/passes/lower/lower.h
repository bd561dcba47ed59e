// Lowering a function to core ops.
#pragma once

#include "passes/pass.h"

// Builds the function afresh from core ops, inferring every type again and dropping dead ops.
// After a fault the function is of no further use.
MUST_CHECK Status lower_function(PassContext *context, Op *function);

typedef struct UnsupportedOp {
    const char *name;    // as the model spells it: "FooOp"
    const char *node;    // the first of them
    const char *refusal; // why it is never run; NULL where it is only missing
    size_t count;
} UnsupportedOp;

typedef ARRAY(UnsupportedOp) UnsupportedOps;

// The kinds of op inside `root` that cannot be lowered, in order of appearance.
UnsupportedOps unsupported_find(Arena *arena, Op *root);
// A fault that names them all; OK where there are none.
MUST_CHECK Status unsupported_report(Arena *arena, Op *root);
