// The element types that typed kernels name in their parameters.
#pragma once

// In the order of rn_dtype.
typedef enum Number {
    NUMBER_NONE,
    NUMBER_BOOL,
    NUMBER_I8,
    NUMBER_I16,
    NUMBER_I32,
    NUMBER_I64,
    NUMBER_U8,
    NUMBER_U16,
    NUMBER_U32,
    NUMBER_U64,
    NUMBER_F16,
    NUMBER_BF16,
    NUMBER_F32,
    NUMBER_F64,
} Number;
