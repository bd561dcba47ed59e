// MLIR text as a model.
#pragma once

#include "formats/format.h"

// Parses the file, then calls mlir_prepare().
MUST_CHECK Status mlir_read(const Source *source, const File *file, Module *module);
// Turns a parsed module into what other readers give: globals and signatures.
MUST_CHECK Status mlir_prepare(Module *module, const rn_options *options);
// Its first step: spells ops as other readers do, and unwraps clusters, launches and the like.
MUST_CHECK Status mlir_respell(Module *module);
