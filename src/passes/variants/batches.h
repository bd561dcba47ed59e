// For the exits: lets loops rely on inputs having one batch size.
#pragma once

#include "ir/ir.h"

// Where the free first sizes of several inputs reach loops, asserts that they are equal, and gives
// them one symbol. Returns whether there were any; the function must then be lowered again.
bool tie_batches(Arena *scratch, Op *function);
