// Attention for one query at a time, as a decoder needs it. Keys and values are read where they
// lie, with lanes along their rows.
#include "kernels/attention/matrix.h"
#include "kernels/product/tile.h"
#include "kernels/vec_math.h"

VEC_BEGIN

enum { SINGLE_KEYS = 4, SINGLE_VECTORS = 8 };

// Writes whole groups of SINGLE_KEYS scores.
static void single_score(const AttentionParams *p, const float *query, const float *keys,
                         float *scores) {
    const ptrdiff_t stride = p->matrices[ATTENTION_K].row_stride;
    const ptrdiff_t depth = p->depth;
    for (int32_t key = 0; key < p->keys; key += SINGLE_KEYS) {
        const float *rows[SINGLE_KEYS];
        Vec sums[SINGLE_KEYS];
        VEC_UNROLL
        for (int i = 0; i < SINGLE_KEYS; i++) {
            rows[i] = keys + least_of(key + i, p->keys - 1) * stride;
            sums[i] = vec_zero();
        }
        for (ptrdiff_t k = 0; k < depth; k += VEC_LANES) {
            const Vec factor = vec_load_up_to(query + k, depth - k);
            VEC_UNROLL
            for (int i = 0; i < SINGLE_KEYS; i++) {
                sums[i] = vec_fma(factor, vec_load_up_to(rows[i] + k, depth - k), sums[i]);
            }
        }
        vec_store_part(scores + key, tile_four_sums(sums) * p->scale, SINGLE_KEYS);
    }
}

// Replaces scores by their exponentials, and returns the reciprocal of their sum.
static float single_weigh(float *scores, ptrdiff_t count) {
    vec_store(scores + count, vec_splat(-VEC_INFINITY));
    Vec largest = vec_load(scores);
    for (ptrdiff_t at = VEC_LANES; at < count; at += VEC_LANES) {
        largest = vec_max_or_second(vec_load(scores + at), largest);
    }
    const float shift = vec_largest(largest);
    Vec sum = vec_zero();
    for (ptrdiff_t at = 0; at < count; at += VEC_LANES) {
        Vec weights = vec_exp_negative(vec_load(scores + at) - shift);
        vec_store(scores + at, weights);
        sum += weights;
    }
    return 1 / vec_sum(sum);
}

// Returns whether the mask keeps any key.
static bool single_fill_masked(const AttentionParams *p, float *scores, const uint8_t *mask,
                               float fill) {
    bool keeps_any = false;
    for (ptrdiff_t key = 0; key < p->keys; key++) {
        bool keeps = mask[key * p->matrices[ATTENTION_MASK].column_stride];
        scores[key] = keeps ? scores[key] : fill;
        keeps_any |= keeps;
    }
    return keeps_any;
}

// So many vectors of the result, of which only the last may have fewer than all its `columns`.
VEC_INLINE void single_mix(int vectors, const AttentionParams *p, const float *weights, float scale,
                           const float *values, float *result, ptrdiff_t columns) {
    const ptrdiff_t stride = p->matrices[ATTENTION_V].row_stride;
    Vec sums[SINGLE_VECTORS];
    VEC_UNROLL
    for (int j = 0; j < vectors; j++) {
        sums[j] = vec_zero();
    }
    for (ptrdiff_t key = 0; key < p->keys; key++) {
        VEC_UNROLL
        for (int j = 0; j < vectors; j++) {
            Vec value =
                vec_load_up_to(values + key * stride + j * VEC_LANES, columns - j * VEC_LANES);
            sums[j] = vec_fma(vec_splat(weights[key]), value, sums[j]);
        }
    }
    VEC_UNROLL
    for (int j = 0; j < vectors; j++) {
        vec_store_up_to(result + j * VEC_LANES, sums[j] * scale, columns - j * VEC_LANES);
    }
}

DEFINE_KERNEL(attention_single) {
    const AttentionParams *p = call->params;
    float *scores = call->scratch;
    for (uint32_t task = call->begin; task < call->end; task++) {
        const uint32_t index = task / (uint32_t)p->queries;
        const ptrdiff_t row = task % (uint32_t)p->queries;
        single_score(p, attention_matrix(call, ATTENTION_Q, index, row),
                     attention_matrix(call, ATTENTION_K, index, 0), scores);
        if (call->buffers[ATTENTION_BIAS]) {
            const float *bias = attention_matrix(call, ATTENTION_BIAS, index, row);
            for (ptrdiff_t key = 0; key < p->keys; key++) {
                scores[key] += bias[key * p->matrices[ATTENTION_BIAS].column_stride];
            }
        }
        if (call->buffers[ATTENTION_MASK]) {
            single_fill_masked(p, scores, attention_mask(call, index, row), p->fill);
        }
        float scale = single_weigh(scores, p->keys);
        if (p->zeroes && !single_fill_masked(p, scores, attention_mask(call, index, row), 0)) {
            scale = 0;
        }
        const float *values = attention_matrix(call, ATTENTION_V, index, 0);
        float *result = attention_matrix(call, ATTENTION_RESULT, index, row);
        ptrdiff_t at = 0;
        VEC_UNROLL
        for (int vectors = SINGLE_VECTORS; vectors > 1; vectors /= 2) {
            for (; at + vectors * VEC_LANES <= p->width; at += vectors * VEC_LANES) {
                single_mix(vectors, p, scores, scale, values + at, result + at,
                           vectors * VEC_LANES);
            }
        }
        for (; at < p->width; at += VEC_LANES) {
            single_mix(1, p, scores, scale, values + at, result + at, p->width - at);
        }
    }
    return KERNEL_OK;
}

VEC_END
