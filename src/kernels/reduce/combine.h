// The arithmetic of reductions: on vectors of float32 and int32, and on runs of any number.
#pragma once

#include "kernels/reduce/params.h"
#include "kernels/shuffle.h"
#include "kernels/vec_math.h"
#include "kernels/wide.h"

VEC_BEGIN

VEC_INLINE Vec combine_vectors(Combine kind, bool is_real, Vec x, Vec y) {
    switch (kind) {
    case COMBINE_PRODUCT:
        return is_real ? x * y : (Vec)((VecUint)x * (VecUint)y);
    case COMBINE_MIN:
        return is_real ? vec_min(y, x) : (Vec)vec_int_min((VecInt)x, (VecInt)y);
    case COMBINE_MAX:
        return is_real ? vec_max(y, x) : (Vec)vec_int_max((VecInt)x, (VecInt)y);
    case COMBINE_LOG_SUM_EXP:
        return vec_max(x, y) +
               vec_softplus(vec_select(vec_equal(x, y), vec_zero(), -vec_abs(x - y)));
    default:
        return is_real ? x + y : (Vec)((VecUint)x + (VecUint)y);
    }
}

static inline Wide combine_identity(Combine kind, Number type) {
    bool is_least = kind == COMBINE_MAX || kind == COMBINE_LOG_SUM_EXP;
    if (!is_least && kind != COMBINE_MIN) {
        return number_is_real(type) ? (Wide){.real = kind == COMBINE_PRODUCT}
                                    : (Wide){.integer = kind == COMBINE_PRODUCT};
    }
    if (number_is_real(type)) {
        return (Wide){.real = is_least ? -VEC_INFINITY : VEC_INFINITY};
    }
    bool is_signed = type >= NUMBER_I8 && type <= NUMBER_I64;
    uint64_t most =
        type == NUMBER_BOOL ? 1 : UINT64_MAX >> (64 - 8 * number_size(type) + is_signed);
    return (Wide){.natural = !is_least ? most : is_signed ? ~most : 0};
}

VEC_INLINE Wide combine_wide(Combine kind, bool is_real, int64_t bias, Wide x, Wide y) {
    switch (kind) {
    case COMBINE_PRODUCT:
        return is_real ? (Wide){.real = x.real * y.real} : (Wide){.natural = x.natural * y.natural};
    case COMBINE_MIN:
        return is_real                                   ? (Wide){.real = wide_min(x.real, y.real)}
               : (y.integer ^ bias) < (x.integer ^ bias) ? y
                                                         : x;
    case COMBINE_MAX:
        return is_real                                   ? (Wide){.real = wide_max(x.real, y.real)}
               : (y.integer ^ bias) > (x.integer ^ bias) ? y
                                                         : x;
    default:
        return is_real ? (Wide){.real = x.real + y.real} : (Wide){.natural = x.natural + y.natural};
    }
}

// Expands `CALL(kind, is_real)` once for each pair, so that its loops have no choices left.
#define COMBINE_CASE(kind, is_real, CALL)                                                          \
    if (is_real) {                                                                                 \
        CALL(kind, true);                                                                          \
    } else {                                                                                       \
        CALL(kind, false);                                                                         \
    }                                                                                              \
    break
#define COMBINE_DISPATCH(kind, is_real, CALL)                                                      \
    switch (kind) {                                                                                \
    case COMBINE_PRODUCT:                                                                          \
        COMBINE_CASE(COMBINE_PRODUCT, is_real, CALL);                                              \
    case COMBINE_MIN:                                                                              \
        COMBINE_CASE(COMBINE_MIN, is_real, CALL);                                                  \
    case COMBINE_MAX:                                                                              \
        COMBINE_CASE(COMBINE_MAX, is_real, CALL);                                                  \
    default:                                                                                       \
        COMBINE_CASE(COMBINE_SUM, is_real, CALL);                                                  \
    }

WIDE_LOOPS static inline void combine_wide_runs(Combine kind, Number type, Wide *out, const Wide *x,
                                                const Wide *y, ptrdiff_t count) {
    int64_t bias = wide_order_bias(type);
#define COMBINE_LOOP(known, is_real)                                                               \
    for (ptrdiff_t i = 0; i < count; i++) {                                                        \
        out[i] = combine_wide(known, is_real, bias, x[i], y[i]);                                   \
    }
    COMBINE_DISPATCH(kind, number_is_real(type), COMBINE_LOOP)
#undef COMBINE_LOOP
}

// XORed into bytes, this makes either extreme an unsigned maximum.
VEC_INLINE uint8_t combine_byte_flip(Combine kind, Number type) {
    return (type == NUMBER_I8 ? 0x80 : 0) ^ (kind == COMBINE_MIN ? 0xff : 0);
}

// For extremes, and for all kinds of bytes other than bools.
WIDE_LOOPS static inline void combine_byte_runs(Combine kind, Number type, uint8_t *out,
                                                const uint8_t *x, const uint8_t *y,
                                                ptrdiff_t count) {
    uint8_t flip = combine_byte_flip(kind, type);
    switch (kind) {
    case COMBINE_PRODUCT:
        WIDE_EACH(count, out[i] = (uint8_t)(x[i] * y[i]));
    case COMBINE_MIN:
    case COMBINE_MAX:
        for (ptrdiff_t i = 0; i < count; i++) {
            uint8_t first = x[i] ^ flip, second = y[i] ^ flip;
            out[i] = (first > second ? first : second) ^ flip;
        }
        break;
    default:
        WIDE_EACH(count, out[i] = (uint8_t)(x[i] + y[i]));
    }
}

VEC_INLINE bool combine_takes_bytes(Combine kind, Number type) {
    return number_size(type) == 1 && (kind == COMBINE_MIN || kind == COMBINE_MAX ||
                                      (kind != COMBINE_MEAN && type != NUMBER_BOOL));
}

// out = x combined with y. Only float32 has COMBINE_LOG_SUM_EXP.
static inline void combine_runs(Combine kind, Number type, void *out, const void *x, const void *y,
                                ptrdiff_t count) {
#define COMBINE_LOOP(known, is_real)                                                               \
    for (ptrdiff_t i = 0; i < count; i += VEC_LANES) {                                             \
        Vec first = vec_load_up_to((const float *)x + i, count - i);                               \
        Vec second = vec_load_up_to((const float *)y + i, count - i);                              \
        vec_store_up_to((float *)out + i, combine_vectors(known, is_real, first, second),          \
                        count - i);                                                                \
    }
    if (kind == COMBINE_LOG_SUM_EXP) {
        COMBINE_LOOP(COMBINE_LOG_SUM_EXP, true)
        return;
    }
    if (type == NUMBER_F32 || type == NUMBER_I32) {
        COMBINE_DISPATCH(kind, type == NUMBER_F32, COMBINE_LOOP)
        return;
    }
#undef COMBINE_LOOP
    if (combine_takes_bytes(kind, type)) {
        combine_byte_runs(kind, type, out, x, y, count);
        return;
    }
    if (number_size(type) == 8) {
        combine_wide_runs(kind, type, out, x, y, count);
        return;
    }
    for (ptrdiff_t at = 0, size = number_size(type); at < count; at += WIDE_RUN) {
        Wide room[2][WIDE_RUN];
        ptrdiff_t run = count - at < WIDE_RUN ? count - at : WIDE_RUN;
        combine_wide_runs(kind, type, room[0],
                          wide_load(type, (const char *)x + at * size, room[0], run),
                          wide_load(type, (const char *)y + at * size, room[1], run), run);
        wide_store(type, (char *)out + at * size, room[0], run);
    }
}

// Writes column j of `count` short rows of 4-byte elements to `turned + j * stride`. Needs room for
// a multiple of four columns.
static inline void combine_turn_rows(float *turned, ptrdiff_t stride, const float *x,
                                     ptrdiff_t count, ptrdiff_t size) {
    ptrdiff_t row = 0;
    // A tile reads up to three elements past its last row.
    for (; size > 0 && (row + 4) * size + 3 <= count * size; row += 4) {
        for (ptrdiff_t j = 0; j < size; j += 4) {
            ShuffleRow tile[4];
            VEC_UNROLL
            for (int i = 0; i < 4; i++) {
                tile[i] = *(const ShuffleRow *)(x + (row + i) * size + j);
            }
            shuffle_transpose(tile, 4);
            VEC_UNROLL
            for (int i = 0; i < 4; i++) {
                *(ShuffleRow *)(turned + (j + i) * stride + row) = tile[i];
            }
        }
    }
    for (; row < count; row++) {
        for (ptrdiff_t j = 0; j < size; j++) {
            memcpy(turned + j * stride + row, x + row * size + j, sizeof(float));
        }
    }
}

// The part of [outer, inner] that a task of AxisParams covers.
typedef struct AxisTask {
    ptrdiff_t outer, column, columns;
} AxisTask;

VEC_INLINE AxisTask axis_task(const AxisParams *p, uint32_t task) {
    if (p->inner <= AXIS_TASK_COLUMNS) {
        return (AxisTask){task, 0, p->inner};
    }
    uint32_t across = (uint32_t)(p->inner - 1) / AXIS_TASK_COLUMNS + 1;
    ptrdiff_t column = (ptrdiff_t)(task % across) * AXIS_TASK_COLUMNS, left = p->inner - column;
    return (AxisTask){task / across, column, left < AXIS_TASK_COLUMNS ? left : AXIS_TASK_COLUMNS};
}

VEC_END
