// Compound core ops in simpler ones, built before the op, which stays.
#pragma once

#include "ops/build.h"

// One scalar op on as many operands as it takes. `dtype` is the target of a cast.
Value *build_scalar_op(Builder *b, ScalarOp op, DType dtype, Value *const *operands);
// A map's results, with one map for each instruction. A result that reads only some inputs lacks
// the sizes of the others.
Values decompose_map(Builder *b, const Op *map);
// A layer norm as means and elementwise ops.
Value *decompose_norm(Builder *b, const Op *norm);
