// Runs of any integer, float32 or float64, widened to 64 bits and narrowed again. This gives the
// types without vector kernels one scalar path between them.
#pragma once

#include "kernels/number.h"
#include "kernels/vec.h"

// For functions of plain loops that are worth vectorising, which GCC otherwise leaves at -O2.
#if defined(__clang__)
#define WIDE_LOOPS
#else
#define WIDE_LOOPS                                                                                 \
    __attribute__((optimize("tree-vectorize", "vect-cost-model=cheap", "fp-contract=off")))
#endif

VEC_BEGIN

typedef union __attribute__((may_alias)) Wide {
    int64_t integer;
    uint64_t natural;
    double real;
} Wide;

// Elements that fit on the stack at a time.
enum { WIDE_RUN = 128 };

VEC_INLINE bool number_is_real(Number type) {
    return type >= NUMBER_F32;
}

VEC_INLINE ptrdiff_t number_size(Number type) {
    static const uint8_t sizes[] = {0, 1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8};
    return sizes[type];
}

#define WIDE_EACH(count, statement)                                                                \
    for (ptrdiff_t i = 0; i < (count); i++) {                                                      \
        statement;                                                                                 \
    }                                                                                              \
    break

// Returns the data itself if it is wide already, else `room`.
WIDE_LOOPS static inline const Wide *wide_load(Number type, const void *data, Wide *room,
                                               ptrdiff_t count) {
    switch (type) {
    case NUMBER_BOOL:
    case NUMBER_U8:
        WIDE_EACH(count, room[i].integer = ((const uint8_t *)data)[i]);
    case NUMBER_I8:
        WIDE_EACH(count, room[i].integer = ((const int8_t *)data)[i]);
    case NUMBER_U16:
        WIDE_EACH(count, room[i].integer = ((const uint16_t *)data)[i]);
    case NUMBER_I16:
        WIDE_EACH(count, room[i].integer = ((const int16_t *)data)[i]);
    case NUMBER_U32:
        WIDE_EACH(count, room[i].integer = ((const uint32_t *)data)[i]);
    case NUMBER_I32:
        WIDE_EACH(count, room[i].integer = ((const int32_t *)data)[i]);
    case NUMBER_F32:
        WIDE_EACH(count, room[i].real = ((const float *)data)[i]);
    default:
        return data;
    }
    return room;
}

// Integers wrap.
WIDE_LOOPS static inline void wide_store(Number type, void *data, const Wide *values,
                                         ptrdiff_t count) {
    switch (type) {
    case NUMBER_BOOL:
        WIDE_EACH(count, ((uint8_t *)data)[i] = values[i].integer != 0);
    case NUMBER_I8:
    case NUMBER_U8:
        WIDE_EACH(count, ((uint8_t *)data)[i] = (uint8_t)values[i].natural);
    case NUMBER_I16:
    case NUMBER_U16:
        WIDE_EACH(count, ((uint16_t *)data)[i] = (uint16_t)values[i].natural);
    case NUMBER_I32:
    case NUMBER_U32:
        WIDE_EACH(count, ((uint32_t *)data)[i] = (uint32_t)values[i].natural);
    case NUMBER_F32:
        WIDE_EACH(count, ((float *)data)[i] = (float)values[i].real);
    default:
        if (data != values) {
            memcpy(data, values, count * sizeof(Wide));
        }
    }
}

// One element.
VEC_INLINE Wide wide_get(Number type, const void *data, ptrdiff_t at) {
    Wide room;
    switch (type) {
    case NUMBER_F32:
        return (Wide){.real = ((const float *)data)[at]};
    case NUMBER_I32:
        return (Wide){((const int32_t *)data)[at]};
    default:
        return number_size(type) == 8
                   ? ((const Wide *)data)[at]
                   : *wide_load(type, (const char *)data + at * number_size(type), &room, 1);
    }
}

VEC_INLINE void wide_set(Number type, void *data, ptrdiff_t at, Wide value) {
    if (type == NUMBER_F32) {
        ((float *)data)[at] = (float)value.real;
    } else if (number_size(type) == 4) {
        ((uint32_t *)data)[at] = (uint32_t)value.natural;
    } else if (number_size(type) == 8) {
        ((Wide *)data)[at] = value;
    } else {
        wide_store(type, (char *)data + at * number_size(type), &value, 1);
    }
}

// XORed into integers, this makes them order as int64.
VEC_INLINE int64_t wide_order_bias(Number type) {
    return type == NUMBER_U64 ? INT64_MIN : 0;
}

// NaN wins.
VEC_INLINE double wide_min(double x, double y) {
    return y < x || y != y ? y : x;
}

VEC_INLINE double wide_max(double x, double y) {
    return y > x || y != y ? y : x;
}

VEC_END
