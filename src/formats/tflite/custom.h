// LiteRT's custom ops, which .tflite files and MLIR text both hold as a code and some bytes.
#pragma once

#include "ir/ir.h"

// The op that the code stands for, and the attributes that its options hold. Unwinds on damage.
OpName *custom_op_decode(Module *module, const char *code, String options, AttrList *attrs);
