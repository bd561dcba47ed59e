// Declares <name>_op for each host op that a file in this folder defines, by a line that starts
// `HOST_OP(name` or the like. Each has the operands, attributes and meaning of the TensorFlow op
// that it is named for, unless a comment there says otherwise.
#pragma once

#include "ops/op.h"

#define HOST(name) extern const OpDef name##_op;
#include "host_ops.def"
#undef HOST
