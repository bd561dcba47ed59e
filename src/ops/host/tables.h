// Reading a lookup table from outside its ops.
#pragma once

#include "ops/op.h"

// The keys and values of the op's table, as vectors that last as long as it. False unless it is
// initialised, with one element in each key and value.
bool table_entries(const State *state, const Op *op, Tensor *keys, Tensor *values);
