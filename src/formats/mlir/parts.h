// The steps of mlir_prepare(). Each may unwind on an op that lacks what it should have.
#pragma once

#include "formats/mlir/read.h"
#include "ir/named.h"

// Puts the ops of clusters, launches and the like in their place.
MUST_CHECK Status mlir_flatten(Op *root);
// Makes globals of the variables, and takes the arguments that are bound to them out of functions.
MUST_CHECK Status mlir_bind_globals(Module *module);
// Marks the signatures and initializers, unless the text already does.
MUST_CHECK Status mlir_mark_entries(Module *module);
// Leaves one signature, with the key "", between these tensors. An empty list keeps what was there.
MUST_CHECK Status mlir_cut(Module *module, rn_names inputs, rn_names outputs);
