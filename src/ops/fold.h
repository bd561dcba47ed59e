// Constant folding, through each op's `eval`.
#pragma once

#include "ops/op.h"

// A constant for each result of an inferred op, or NULL where it does not fold: an operand is not
// constant, it has effects, it would fail, or it is past the limits on folded size and work.
Constant *const *op_fold(const Op *op);

// A module has one constant for each small tensor, and the ops that give it share these.
typedef struct Interned {
    Constant *constant;
    NamedAttr attr;
    const Size *facts;
} Interned;

// NULL where the tensor is too large, or is not plain. A new record is all zeros.
Interned *interned_find(Module *module, DType dtype, const Shape *shape, const void *data);
// The same, where a new record takes this constant.
Interned *interned_of(Module *module, Constant *constant);
