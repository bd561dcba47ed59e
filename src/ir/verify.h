// The structural verifier: links, scopes, order of definition, symbols, terminators and calls.
// It knows no op's meaning; ops/check.h adds that. It uses the marks of values.
#pragma once

#include "ir/ir.h"

// For a module's root or a function, with a further check of each op if that is not NULL. The fault
// names the op.
MUST_CHECK Status ir_verify_op(Op *op, Status (*check)(Op *op));
// Gives the op at fault, and leaves it to the caller to say where that is.
MUST_CHECK Status ir_find_fault(Module *module, Status (*check)(Op *op), const Op **culprit);
