// Python's slicing, for the ops on variables that share it.
#pragma once

#include "ops/build.h"

// x with `update` broadcast into the part that the op's masks choose, given the begin, end and
// strides in its operands 1 to 3.
Value *tf_strided_update(Builder *b, const Op *op, Value *x, Value *update);
