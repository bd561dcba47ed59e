// Conversions between plain types, through int64 or double.
#include "ops/elementwise/scalar.h"

enum { CHUNK = 256 };

#define READ(type, wide, expression)                                                               \
    for (size_t i = 0; i < count; i++) {                                                           \
        type x = ((const type *)data)[i];                                                          \
        out[i] = (wide)(expression);                                                               \
    }                                                                                              \
    break
#define WRITE(type, expression)                                                                    \
    for (size_t i = 0; i < count; i++) {                                                           \
        ((type *)out)[i] = (type)(expression);                                                     \
    }                                                                                              \
    break

static void read_integers(DType from, const void *data, int64_t *out, size_t count) {
    switch (from) {
    case DT_BOOL:
        READ(uint8_t, int64_t, x != 0);
    case DT_I8:
        READ(int8_t, int64_t, x);
    case DT_U8:
        READ(uint8_t, int64_t, x);
    case DT_I16:
        READ(int16_t, int64_t, x);
    case DT_U16:
        READ(uint16_t, int64_t, x);
    case DT_I32:
        READ(int32_t, int64_t, x);
    case DT_U32:
        READ(uint32_t, int64_t, x);
    default:
        READ(int64_t, int64_t, x);
    }
}

static void read_reals(DType from, const void *data, double *out, size_t count) {
    switch (from) {
    case DT_F16:
        READ(uint16_t, double, half_to_float(x));
    case DT_BF16:
        READ(uint16_t, double, bfloat_to_float(x));
    case DT_F32:
        READ(float, double, x);
    case DT_F64:
        READ(double, double, x);
    default:
        for (size_t i = 0; i < count; i++) {
            out[i] = element_get(from, data, i);
        }
    }
}

static void write_integers(const int64_t *values, DType to, void *out, size_t count) {
    switch (to == DT_BOOL ? 0 : dtype_size(to)) {
    case 0:
        WRITE(uint8_t, values[i] != 0);
    case 1:
        WRITE(uint8_t, values[i]);
    case 2:
        WRITE(uint16_t, values[i]);
    case 4:
        WRITE(uint32_t, values[i]);
    default:
        WRITE(int64_t, values[i]);
    }
}

static void write_reals(const double *values, DType to, void *out, size_t count) {
    switch (to) {
    case DT_F16:
        WRITE(uint16_t, half_from_float((float)values[i]));
    case DT_BF16:
        WRITE(uint16_t, bfloat_from_float((float)values[i]));
    case DT_F32:
        WRITE(float, values[i]);
    case DT_F64:
        WRITE(double, values[i]);
    default:
        for (size_t i = 0; i < count; i++) {
            element_set(to, out, i, values[i]);
        }
    }
}

// TensorFlow leaves what does not fit to the processor; this is what it gives on x86-64.
static int64_t truncate_real(double x, DType to) {
    if (to == DT_BOOL) {
        return x != 0;
    }
    if (to == DT_U64 && x >= 0x1p63) {
        return x < 0x1p64 ? (int64_t)(uint64_t)x : 0;
    }
    if (to == DT_U32 || dtype_size(to) == 8) {
        return x >= -0x1p63 && x < 0x1p63 ? (int64_t)x : INT64_MIN;
    }
    return x >= -0x1p31 && x < 0x1p31 ? (int64_t)x : INT32_MIN;
}

static double integer_to_real(int64_t x, DType from, DType to) {
    if (to == DT_F64 || to == DT_C128) {
        return from == DT_U64 ? (double)(uint64_t)x : (double)x;
    }
    return from == DT_U64 ? (float)(uint64_t)x : (float)x;
}

static void cast_chunk(DType from, const void *data, DType to, void *out, size_t count) {
    int64_t integers[CHUNK];
    double reals[CHUNK];
    bool from_integer = from < DT_F16, to_integer = to < DT_F16;
    if (from_integer) {
        read_integers(from, data, integers, count);
    } else {
        read_reals(from, data, reals, count);
    }
    for (size_t i = 0; from_integer != to_integer && i < count; i++) {
        if (from_integer) {
            reals[i] = integer_to_real(integers[i], from, to);
        } else {
            integers[i] = truncate_real(reals[i], to);
        }
    }
    if (to_integer) {
        write_integers(integers, to, out, count);
    } else {
        write_reals(reals, to, out, count);
    }
}

// Whole models have float16 weights, so this has no branches and compilers vectorise it. Returns
// how many it converted.
static size_t widen_halves(const uint16_t *restrict halves, uint32_t *restrict out, size_t count) {
    enum { PIECE = 16 };
    size_t at = 0;
    for (; at + PIECE <= count; at += PIECE) {
        for (size_t i = 0; i < PIECE; i++) {
            int32_t magnitude = halves[at + i] & 0x7FFF;
            union {
                float value;
                uint32_t bits;
            } tiny = {(float)magnitude * 0x1p-24F};
            uint32_t is_tiny = -(uint32_t)(magnitude < 0x400);
            uint32_t bits = ((uint32_t)magnitude << 13) + (112U << 23) +
                            (-(uint32_t)(magnitude >= 0x7C00) & 112U << 23);
            out[at + i] = (tiny.bits & is_tiny) | (bits & ~is_tiny) |
                          (uint32_t)(halves[at + i] & 0x8000) << 16;
        }
    }
    return at;
}

void scalar_cast(DType from, const void *data, DType to, void *out, size_t count) {
    size_t from_size = dtype_size(from), to_size = dtype_size(to);
    if (from == to) {
        memmove(out, data, count * to_size);
    } else if (dtype_is_complex(from) && dtype_is_complex(to)) {
        bool widens = to == DT_C128;
        scalar_cast(widens ? DT_F32 : DT_F64, data, widens ? DT_F64 : DT_F32, out, 2 * count);
    } else {
        size_t done = from == DT_F16 && to == DT_F32 ? widen_halves(data, out, count) : 0;
        for (size_t at = done; at < count; at += CHUNK) {
            cast_chunk(from, (const char *)data + at * from_size, to, (char *)out + at * to_size,
                       count - at < CHUNK ? count - at : CHUNK);
        }
    }
}
