// Recognising ops by name, for those too rare to have a code in ir/opcodes.
#pragma once

#include "ir/ir.h"

// `op` may be NULL.
static inline bool op_is_named(const Op *op, const char *name) {
    return op && strcmp(op->name->text, name) == 0;
}

// `names` end with NULL.
static inline bool op_is_among(const Op *op, const char *const *names) {
    while (*names && !op_is_named(op, *names)) {
        names++;
    }
    return *names != NULL;
}

#define OP_IS(op, ...) op_is_among(op, (const char *const[]){__VA_ARGS__, NULL})
