// The guards and results of idioms.rules.
#pragma once

#include "passes/rewrite/rule.h"

// Whether these are a maximum and a sum along the last axis.
bool is_softmax(const Value *largest, const Value *total);
// Whether both are means over the same last axes, and `epsilon` is one positive number.
bool is_layer_norm(const Value *mean, const Value *second, const Value *epsilon);
// Normalises the operand of `mean` over its axes. `gamma` and `beta` may be NULL.
Value *build_layer_norm(Builder *b, const Value *mean, const Value *epsilon, Value *gamma,
                        Value *beta);
// The value, negated unless `match` is NULL.
Value *negate_if(Builder *b, const Value *match, Value *value);
