// Constant folding, through each op's `eval`.
#pragma once

#include "ops/op.h"

// A constant for each result of an inferred op, or NULL where it does not fold: an operand is not
// constant, it has effects, it would fail, or it is past the limits on folded size and work.
Constant *const *op_fold(const Op *op);
// The module's one constant with these contents, if they are small; else `constant` itself.
Constant *constant_intern(Module *module, Constant *constant);
