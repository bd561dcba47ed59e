// The types and the meaning of each scalar op, applied to dense runs of elements.
#pragma once

#include "ir/program.h"

// The result's type, or DT_NONE where the op does not take these. A cast gives `target`.
DType scalar_result_type(ScalarOp op, const DType *operands, DType target);

// The type of either part of a complex number; any other type itself.
static inline DType dtype_real_part(DType dtype) {
    return dtype == DT_C64 ? DT_F32 : dtype == DT_C128 ? DT_F64 : dtype;
}

typedef struct ScalarCall {
    ScalarOp op;
    DType from, to; // `from` is the type of the last operand
    const void *operands[3];
    void *out; // may be an operand of the same type
    size_t count;
    Arena *strings; // for joined strings
} ScalarCall;

// Only integer division and powers fail.
MUST_CHECK Status scalar_apply(const ScalarCall *call);
// For a function of one real number, such as SCALAR_TANH.
double scalar_function(ScalarOp op, double x);
// Converts between plain types as SCALAR_CAST does.
void scalar_cast(DType from, const void *data, DType to, void *out, size_t count);
