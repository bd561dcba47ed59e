// Removing ops whose results nothing uses.
#pragma once

#include "ops/op.h"

// Whether any result has a use.
bool op_is_used(const Op *op);
// Whether the op has no used result, and neither writes state nor checks anything.
bool op_is_dead(const Op *op);
// Erases the dead ops of a block, and of the regions in it.
void remove_dead_ops(Block *block);
