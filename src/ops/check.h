// Checking core ops against their descriptors.
#pragma once

#include "ops/op.h"

// Fails where a core op does not suit its operands, or its results have other types than `infer`
// gives. Other ops pass, and so do those that cannot be inferred without more shapes.
MUST_CHECK Status op_check(Op *op);
