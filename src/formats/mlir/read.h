// MLIR text as a model.
#pragma once

#include "formats/format.h"

// Parses the file, then calls mlir_prepare().
MUST_CHECK Status mlir_read(const Source *source, const File *file, Module *module);
// Turns a parsed module into what other readers give: globals and signatures.
MUST_CHECK Status mlir_prepare(Module *module);
// Puts the ops of clusters, launches and the like in their place.
MUST_CHECK Status mlir_flatten(Op *root);
