// The guards and results of transposes.rules. Each takes the results of the ops that it works on.
#pragma once

#include "passes/rewrite/rule.h"

Value *compose_transposes(Builder *b, const Value *first, const Value *second);
// Whether the axes that are longer than 1 keep their order.
bool moves_only_ones(const Value *transposed);
Value *reshape_like_transpose(Builder *b, const Value *transposed);

// Whether an operand of a map or concat is transposed, and undoing that costs the others nothing.
bool can_sink_transpose(const Value *result);
Value *sink_through_map(Builder *b, const Value *map);
Value *sink_through_concat(Builder *b, const Value *joined);
Value *sink_through_reduce(Builder *b, const Value *reduced);
Value *sink_through_pad(Builder *b, const Value *padded);
// NULL where the starts are not known.
Value *sink_through_slice(Builder *b, const Value *sliced);

// Whether a transpose puts the last axis second to last, and the reverse.
bool last_axis_becomes_rows(const Value *transposed);
bool rows_become_last_axis(const Value *transposed);
Value *absorb_transpose(Builder *b, const Value *dot, int operand);
Value *swap_factors(Builder *b, const Value *transposed_dot);
