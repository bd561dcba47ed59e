// Masks for a band of queries, and the keys at the end that none of them looks at.
#pragma once

#include "kernels/attention/params.h"
#include "kernels/map/narrow.h"
#include "kernels/vec_math.h"

// A bias this low is taken for a mask: BERT's is -10,000.
#define ATTENTION_MASKING_BIAS (-5000.0f)
// A score this far below the largest has a weight of zero.
#define ATTENTION_UNDERFLOW 110.0f

VEC_BEGIN

enum { ATTENTION_BAND = ATTENTION_VECTORS * VEC_LANES };

typedef Vec AttentionBand[ATTENTION_VECTORS];

// Sets bit i of kept[key] where query i looks at that key, and for the lanes that are left over.
// Lowers `keys` to those up to the last that is looked at. Returns the queries that look at any.
static uint32_t attention_read_mask(uint32_t *kept, const uint8_t *mask, const AttentionMatrix *m,
                                    ptrdiff_t rows, ptrdiff_t *keys) {
    const uint32_t queries = UINT32_MAX >> (32 - rows);
    const ptrdiff_t count = *keys, distinct = m->row_stride ? rows : 1;
    ptrdiff_t key = 0;
    for (; m->column_stride == 1 && key + VEC_LANES <= count; key += VEC_LANES) {
        VecUint bits = {0};
        for (ptrdiff_t i = distinct - 1; i >= 0; i--) {
            bits += bits + (VecUint)narrow_load(mask + i * m->row_stride + key, 1, true, VEC_LANES);
        }
        vec_int_store((int32_t *)kept + key, (VecInt)bits);
    }
    for (; key < count; key++) {
        kept[key] = 0;
        for (ptrdiff_t i = 0; i < distinct; i++) {
            kept[key] |= (uint32_t)mask[i * m->row_stride + key * m->column_stride] << i;
        }
    }
    uint32_t with_keys = 0;
    *keys = 0;
    for (key = 0; key < count; key++) {
        uint32_t bits = m->row_stride ? kept[key] : -kept[key];
        with_keys |= bits;
        *keys = bits ? key + 1 : *keys;
        kept[key] = bits | ~queries;
    }
    return with_keys;
}

static void attention_fill_masked(AttentionBand *bands, const uint32_t *kept, ptrdiff_t keys,
                                  float fill) {
    const VecUint lane_bits = (VecUint)vec_int_splat(1) << (VecUint)vec_iota();
    for (ptrdiff_t key = 0; key < keys; key++) {
        if (kept[key] == UINT32_MAX) {
            continue;
        }
        VEC_UNROLL
        for (int v = 0; v < ATTENTION_VECTORS; v++) {
            VecUint bit = (VecUint)vec_int_splat((int32_t)kept[key]) & lane_bits << v * VEC_LANES;
            bands[key][v] = vec_select(vec_int_equal((VecInt)bit, vec_int_splat(0)),
                                       vec_splat(fill), bands[key][v]);
        }
    }
}

// How many keys there are up to the last one whose bias, for some query, is no mask.
static ptrdiff_t attention_unmasked_keys(const float *bias, const AttentionMatrix *m,
                                         ptrdiff_t rows, ptrdiff_t keys) {
    const unsigned all_lanes = UINT32_MAX >> (32 - VEC_LANES);
    ptrdiff_t count = 0;
    for (ptrdiff_t i = m->row_stride ? rows - 1 : 0; i >= 0; i--) {
        const float *row = bias + i * m->row_stride;
        ptrdiff_t end = keys;
        while (m->column_stride == 1 && end - VEC_LANES >= count &&
               vec_mask_bits(vec_less(vec_load(row + end - VEC_LANES),
                                      vec_splat(ATTENTION_MASKING_BIAS))) == all_lanes) {
            end -= VEC_LANES;
        }
        while (end > count && row[(end - 1) * m->column_stride] < ATTENTION_MASKING_BIAS) {
            end--;
        }
        count = end;
    }
    return count;
}

// The largest magnitude, where a NaN counts as an infinity.
static float attention_largest_size(const float *x, ptrdiff_t count) {
    VecInt largest = {0};
    for (ptrdiff_t at = 0; at < count; at += VEC_LANES) {
        largest = vec_int_max(largest, (VecInt)vec_abs(vec_load_up_to(x + at, count - at)));
    }
    return vec_any(vec_is_nan((Vec)largest)) ? VEC_INFINITY : vec_largest((Vec)largest);
}

VEC_END
