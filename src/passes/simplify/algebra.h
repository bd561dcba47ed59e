// The guards and results of algebra.rules.
#pragma once

#include "passes/rewrite/rule.h"

// Whether a constant repeats a power of two whose reciprocal is a normal number in any float type.
bool is_power_of_two(const Value *value);
// Whether two constants each repeat a number, and the first is the lesser.
bool is_below(const Value *low, const Value *high);
// Whether `to` holds every value of `from`.
bool cast_is_exact(DType from, DType to);
// Whether two integer scalars are certainly equal.
bool same_size(const Value *a, const Value *b);

// One concat in place of this and those along the same axis that only feed it; else NULL.
Value *join_concats(Builder *b, const Value *joined);

bool has_needless_broadcast(const Value *map);
Value *without_broadcasts(Builder *b, const Value *map);
// The scalar in the shape that a movement op gives; NULL where that shape is not at hand.
Value *repeat_like(Builder *b, Value *scalar, const Value *moved);
