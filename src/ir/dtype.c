// Element types, and conversions of single elements.
#include "ir/dtype.h"

#include <math.h>

_Static_assert((int)DT_STRING == (int)RN_STRING && (int)DT_F32 == (int)RN_FLOAT32,
               "DType extends rn_dtype");

static const struct {
    const char *name;
    size_t size;
} dtypes[DT_COUNT] = {
    [DT_NONE] = {"", 0},
    [DT_BOOL] = {"bool", 1},
    [DT_I8] = {"int8", 1},
    [DT_I16] = {"int16", 2},
    [DT_I32] = {"int32", 4},
    [DT_I64] = {"int64", 8},
    [DT_U8] = {"uint8", 1},
    [DT_U16] = {"uint16", 2},
    [DT_U32] = {"uint32", 4},
    [DT_U64] = {"uint64", 8},
    [DT_F16] = {"float16", 2},
    [DT_BF16] = {"bfloat16", 2},
    [DT_F32] = {"float32", 4},
    [DT_F64] = {"float64", 8},
    [DT_C64] = {"complex64", 8},
    [DT_C128] = {"complex128", 16},
    [DT_STRING] = {"string", sizeof(String)},
    [DT_VARIANT] = {"variant", sizeof(void *)},
    [DT_RESOURCE] = {"resource", sizeof(void *)},
    [DT_OPAQUE] = {"opaque", 0},
};

size_t dtype_size(DType dtype) {
    return dtypes[dtype].size;
}

const char *dtype_name(DType dtype) {
    return dtypes[dtype].name;
}

const char *rn_dtype_name(rn_dtype dtype) {
    return (unsigned)dtype < DT_COUNT ? dtypes[dtype].name : "";
}

size_t rn_dtype_size(rn_dtype dtype) {
    return (unsigned)dtype < DT_COUNT ? dtypes[dtype].size : 0;
}

typedef union FloatBits {
    float value;
    uint32_t bits;
} FloatBits;

float half_to_float(uint16_t bits) {
    uint32_t magnitude = bits & 0x7fffU;
    FloatBits wide = {.bits = (magnitude << 13) + ((127U - 15) << 23)};
    if (magnitude >= 0x7c00) {
        wide.bits = magnitude << 13 | 0x7f800000;
    } else if (magnitude < 0x400) {
        wide.value = (float)magnitude * 0x1p-24F;
    }
    wide.bits |= (uint32_t)(bits & 0x8000) << 16;
    return wide.value;
}

uint16_t half_from_float(float value) {
    uint32_t bits = (FloatBits){value}.bits;
    uint32_t sign = bits >> 16 & 0x8000;
    uint32_t magnitude = bits & 0x7fffffff;
    if (magnitude > 0x7f800000) {
        return (uint16_t)(sign | 0x7e00);
    }
    if (fabsf(value) >= 65520) {
        return (uint16_t)(sign | 0x7c00);
    }
    if (fabsf(value) < 0x1p-14F) {
        return (uint16_t)(sign | (uint32_t)rintf(fabsf(value) * 0x1p24F));
    }
    uint32_t rounded = magnitude + 0xfff + (magnitude >> 13 & 1);
    return (uint16_t)(sign | (rounded - ((127U - 15) << 23)) >> 13);
}

float bfloat_to_float(uint16_t bits) {
    return (FloatBits){.bits = (uint32_t)bits << 16}.value;
}

uint16_t bfloat_from_float(float value) {
    uint32_t bits = (FloatBits){value}.bits;
    return (uint16_t)(isnan(value) ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

#define INTEGER_TYPES(ROW)                                                                         \
    ROW(DT_I8, int8_t, INT8_MIN, INT8_MAX)                                                         \
    ROW(DT_I16, int16_t, INT16_MIN, INT16_MAX)                                                     \
    ROW(DT_I32, int32_t, INT32_MIN, INT32_MAX)                                                     \
    ROW(DT_I64, int64_t, INT64_MIN, INT64_MAX)                                                     \
    ROW(DT_U8, uint8_t, 0, UINT8_MAX)                                                              \
    ROW(DT_U16, uint16_t, 0, UINT16_MAX)                                                           \
    ROW(DT_U32, uint32_t, 0, UINT32_MAX)                                                           \
    ROW(DT_U64, uint64_t, 0, UINT64_MAX)

#define READ_INTEGER(code, type, lowest, highest)                                                  \
    case code:                                                                                     \
        return ((const type *)data)[index];

double element_get(DType dtype, const void *data, size_t index) {
    switch (dtype) {
        INTEGER_TYPES(READ_INTEGER)
    case DT_BOOL:
        return ((const uint8_t *)data)[index] != 0;
    case DT_F16:
        return half_to_float(((const uint16_t *)data)[index]);
    case DT_BF16:
        return bfloat_to_float(((const uint16_t *)data)[index]);
    case DT_F32:
    case DT_C64:
        return ((const float *)data)[dtype == DT_C64 ? 2 * index : index];
    case DT_F64:
    case DT_C128:
        return ((const double *)data)[dtype == DT_C128 ? 2 * index : index];
    default:
        return 0;
    }
}

int64_t element_get_int(DType dtype, const void *data, size_t index) {
    int64_t converted = 0;
    switch (dtype) {
        INTEGER_TYPES(READ_INTEGER)
    default:
        element_set(DT_I64, &converted, 0, element_get(dtype, data, index));
        return converted;
    }
}

#define SATURATE(code, type, lowest, highest)                                                      \
    case code:                                                                                     \
        ((type *)data)[index] = value >= (double)highest  ? highest                                \
                                : value <= (double)lowest ? lowest                                 \
                                : isnan(value)            ? 0                                      \
                                                          : (type)value;                                      \
        break;

void element_set(DType dtype, void *data, size_t index, double value) {
    switch (dtype) {
        INTEGER_TYPES(SATURATE)
    case DT_BOOL:
        ((uint8_t *)data)[index] = value != 0;
        break;
    case DT_F16:
        ((uint16_t *)data)[index] = half_from_float((float)value);
        break;
    case DT_BF16:
        ((uint16_t *)data)[index] = bfloat_from_float((float)value);
        break;
    case DT_F32:
        ((float *)data)[index] = (float)value;
        break;
    case DT_F64:
        ((double *)data)[index] = value;
        break;
    case DT_C64:
        ((float *)data)[2 * index] = (float)value;
        ((float *)data)[2 * index + 1] = 0;
        break;
    case DT_C128:
        ((double *)data)[2 * index] = value;
        ((double *)data)[2 * index + 1] = 0;
        break;
    default:
        break;
    }
}

#define WRAP(code, type, lowest, highest)                                                          \
    case code:                                                                                     \
        ((type *)data)[index] = (type)value;                                                       \
        break;

void element_set_int(DType dtype, void *data, size_t index, int64_t value) {
    switch (dtype) {
        INTEGER_TYPES(WRAP)
    default:
        element_set(dtype, data, index, (double)value);
    }
}
