// Editing ops that have regions.
#pragma once

#include "ir/ir.h"

void op_add_operands(Op *op, Values more);
// Replaces the op by one with the same regions and `count` more results, and returns that.
Op *op_with_more_results(Op *op, const Type *type, int count);
