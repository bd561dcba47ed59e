// Element types.
#pragma once

#include "base/text.h"

// The public rn_dtype, with the same values, then the types that never cross the interface.
typedef enum DType {
    DT_NONE,
    DT_BOOL,
    DT_I8,
    DT_I16,
    DT_I32,
    DT_I64,
    DT_U8,
    DT_U16,
    DT_U32,
    DT_U64,
    DT_F16,
    DT_BF16,
    DT_F32,
    DT_F64,
    DT_C64,
    DT_C128,
    DT_STRING,   // a String; the bytes belong to the model, or to the call that made them
    DT_VARIANT,  // a pointer to an immutable list or optional, owned likewise
    DT_RESOURCE, // names a variable or table; resolved before anything runs
    DT_OPAQUE,   // an element type that is only parsed and printed: see Type.spelling
    DT_COUNT,
} DType;

size_t dtype_size(DType dtype);
// As messages and NumPy spell it: "float32".
const char *dtype_name(DType dtype);

static inline bool dtype_is_signed(DType dtype) {
    return dtype >= DT_I8 && dtype <= DT_I64;
}

static inline bool dtype_is_unsigned(DType dtype) {
    return dtype >= DT_U8 && dtype <= DT_U64;
}

static inline bool dtype_is_integer(DType dtype) {
    return dtype >= DT_I8 && dtype <= DT_U64;
}

static inline bool dtype_is_float(DType dtype) {
    return dtype >= DT_F16 && dtype <= DT_F64;
}

static inline bool dtype_is_complex(DType dtype) {
    return dtype == DT_C64 || dtype == DT_C128;
}

// The size of each number in an element, which decides its alignment and byte order.
static inline size_t dtype_part_size(DType dtype) {
    return dtype_size(dtype) / (dtype_is_complex(dtype) ? 2 : 1);
}

// Whether an element is its bytes alone: bool and the numbers.
static inline bool dtype_is_plain(DType dtype) {
    return dtype >= DT_BOOL && dtype <= DT_C128;
}

// Narrowing rounds to nearest, ties to even.
float half_to_float(uint16_t bits);
uint16_t half_from_float(float value);
float bfloat_to_float(uint16_t bits);
uint16_t bfloat_from_float(float value);

// One element of any plain type, converted. A complex one reads and writes as its real part.
// A float that an integer type cannot hold saturates, and NaN gives 0.
double element_get(DType dtype, const void *data, size_t index);
int64_t element_get_int(DType dtype, const void *data, size_t index);
void element_set(DType dtype, void *data, size_t index, double value);
void element_set_int(DType dtype, void *data, size_t index, int64_t value);
