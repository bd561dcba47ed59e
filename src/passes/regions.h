// Reading and editing ops that have regions.
#pragma once

#include "ops/build.h"

// Whether the value is defined in none of the op's regions.
bool value_is_outside(const Value *value, const Op *op);
bool op_is_loop(const Op *op);
// Whether any op in the function's own block has a region.
bool function_has_regions(const Op *function);

typedef ARRAY(Op *) OpList;
// The ops inside `root` that are wanted, in the order of op_walk(), for a pass that moves ops.
OpList ops_find(Arena *arena, Op *root, bool (*is_wanted)(const Op *op));

void op_add_operands(Op *op, Values more);
// `keep` has a flag for each operand, or each argument. A dropped argument must have no uses.
void op_keep_operands(Op *op, const bool *keep);
void block_keep_arguments(Block *block, const bool *keep);
// Each replaces the op by one with the same regions, and returns that.
Op *op_with_more_results(Op *op, const Type *type, int count);
Op *op_keep_results(Op *op, const bool *keep);

Builder builder_after(Op *op);
// A size that equals a known number or a symbol, from values that are defined before the builder's
// place. NULL where there is none near.
Value *build_size_of(Builder *b, Size size);
// The same for all of a shape.
bool build_dims_of(Builder *b, const Shape *shape, Dims *dims);
