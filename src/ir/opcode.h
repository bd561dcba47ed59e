// The ops that passes know by code, so that none compares names. All others are OP_OTHER.
#pragma once

typedef enum OpCode {
    OP_OTHER,
#define OP(code, name) OP_##code,
#include "ir/opcodes/all.def"
#undef OP
    OP_CODE_COUNT
} OpCode;
