// For the exits, which have no host ops: spells those that core ops can say exactly.
#pragma once

#include "ir/ir.h"
#include "ops/state.h"

// Tables that never change are read from `initial`; where that is NULL, they count as empty.
MUST_CHECK Status spell_host_ops(Op *function, const State *initial);
