// The guards and results of reshapes.rules.
#pragma once

#include "passes/rewrite/rule.h"

// Whether an operand of the map is a reshape with no other use, and the map can come before it.
bool can_sink_reshape(const Value *map);
Value *sink_reshape(Builder *b, const Value *map);
// Whether `x` has the last axis of the first operand of the op that gives `result`.
bool has_same_rows(const Value *x, const Value *result);
