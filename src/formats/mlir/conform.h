// Preparing a module to be printed for TensorFlow's own tools.
#pragma once

#include "ir/ir.h"

// Spells out what TensorFlow's dialect demands, but graphs and our passes leave unsaid: default
// attributes, the subtypes of handles and lists, and conditions that are bool scalars. The module
// means what it did, and is unchanged by a second call.
void mlir_conform(Module *module);
// Gives variables their `ml_program` form, which passes do not know. Printing must come next.
void mlir_export_globals(Module *module);
