// One row of the fixed-point softmax. It is all table lookups, so `eval` and the kernel share it.
#pragma once

#include "kernels/integer/params.h"

enum { SOFTMAX_SAMPLES = 513, SOFTMAX_SUM_BITS = 12 };

static inline void softmax_byte_row(const IntegerSoftmaxParams *p, const uint8_t *x,
                                    const int32_t *exps, void *out) {
    const int flip = p->type == INTEGER_I8 ? 128 : 0;
    const int32_t length = p->length;
    int largest = 0;
    for (int32_t i = 0; i < length; i++) {
        largest = integer_max(largest, x[i] ^ flip);
    }
    int64_t sum = 0;
    for (int32_t i = 0; i < length; i++) {
        sum += fixed_rounding_shift(exps[largest - (x[i] ^ flip)], SOFTMAX_SUM_BITS);
    }
    // A sum past its 12 integer bits leaves every share below one step of a byte.
    int extra = 0;
    for (; sum > INT32_MAX; sum >>= 1) {
        extra++;
    }
    Multiplier inverse = fixed_reciprocal((int32_t)sum, SOFTMAX_SUM_BITS + extra);
    const int bits = p->result_type == INTEGER_I16 ? 16 : 8;
    const int32_t lowest = p->result_type == INTEGER_U8 ? 0 : -(1 << (bits - 1));
    for (int32_t i = 0; i < length; i++) {
        int32_t share = fixed_high_product(inverse.value, exps[largest - (x[i] ^ flip)]);
        share =
            integer_min(fixed_rounding_shift(share, 31 - bits - inverse.shift), (1 << bits) - 1);
        if (bits == 16) {
            ((int16_t *)out)[i] = (int16_t)(share + lowest);
        } else {
            ((uint8_t *)out)[i] = (uint8_t)(share + lowest);
        }
    }
}

static inline void softmax_short_row(const IntegerSoftmaxParams *p, const int16_t *x,
                                     const int16_t *tables, int16_t *out) {
    int32_t largest = INT16_MIN;
    for (int32_t i = 0; i < p->length; i++) {
        largest = integer_max(largest, x[i]);
    }
    int64_t sum = 0;
    for (int32_t i = 0; i < p->length; i++) {
        int64_t scaled = fixed_rescale(x[i] - largest, p->multiplier);
        out[i] = fixed_interpolate(tables, fixed_clamp(scaled + INT16_MAX, INT16_MIN, INT16_MAX));
        sum += out[i];
    }
    int shift = 63 - __builtin_clzll((uint64_t)sum | 1);
    int64_t normalised = (((sum << 16) * 2 >> shift) + 1) >> 1;
    int64_t inverse = fixed_interpolate(tables + SOFTMAX_SAMPLES,
                                        fixed_clamp(normalised - (3 << 15), INT16_MIN, INT16_MAX));
    for (int32_t i = 0; i < p->length; i++) {
        out[i] = (int16_t)fixed_clamp((out[i] * inverse + (INT64_C(1) << shift >> 1)) >> shift, 0,
                                      INT16_MAX);
    }
}

static inline void integer_softmax_rows(const IntegerSoftmaxParams *p, void *const *buffers,
                                        int64_t first, int64_t end) {
    for (int64_t row = first; row < end; row++) {
        const void *x = (const char *)buffers[0] + row * p->length * integer_size(p->type);
        void *out = (char *)buffers[1] + row * p->length * integer_size(p->result_type);
        if (p->type == INTEGER_I16) {
            softmax_short_row(p, x, buffers[2], out);
        } else {
            softmax_byte_row(p, x, buffers[2], out);
        }
    }
}
