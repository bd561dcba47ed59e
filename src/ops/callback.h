// Ops that the caller of the library computes.
#pragma once

#include "ops/op.h"

// Makes a source op into the host op "rn.callback.NAME", which runs `custom`. The callback is held
// by the op's descriptor, never by an attribute, so no model file can forge one.
MUST_CHECK Status callback_attach(Op *op, const rn_custom_op *custom);
