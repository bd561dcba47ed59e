// softmax(Q K' * scale + bias) V, for a band of queries at a time. Each query has a lane of its
// own, so that softmax needs nothing across lanes, and the scores never leave the cache.
#include "kernels/attention/matrix.h"
#include "kernels/copy_plane.h"
#include "kernels/vec_math.h"

VEC_BEGIN

enum {
    ATTENTION_BAND = ATTENTION_VECTORS * VEC_LANES,
    ATTENTION_ROWS = VEC_REGISTERS >= 32 ? 8 : 6,
};

typedef Vec AttentionBand[ATTENTION_VECTORS];

// out[i] = scale * the sum over k of x[i * row_step + k * step] * bands[k]
VEC_INLINE void attention_tile(int rows, AttentionBand *out, const float *x, ptrdiff_t row_step,
                               ptrdiff_t step, const Vec *bands, ptrdiff_t count,
                               const Vec *scale) {
    AttentionBand sums[ATTENTION_ROWS];
    VEC_UNROLL
    for (int i = 0; i < rows * ATTENTION_VECTORS; i++) {
        sums[i / ATTENTION_VECTORS][i % ATTENTION_VECTORS] = vec_zero();
    }
    const Vec *end = bands + count * ATTENTION_VECTORS;
    do {
        Vec first = bands[0], second = bands[1];
        VEC_KEEP(first);
        VEC_KEEP(second);
        VEC_UNROLL
        for (int i = 0; i < rows; i++) {
            Vec factor = vec_splat(x[i * row_step]);
            sums[i][0] = vec_fma(factor, first, sums[i][0]);
            sums[i][1] = vec_fma(factor, second, sums[i][1]);
        }
        x += step;
        bands += ATTENTION_VECTORS;
    } while (bands != end);
    VEC_UNROLL
    for (int i = 0; i < rows; i++) {
        out[i][0] = sums[i][0] * scale[0];
        out[i][1] = sums[i][1] * scale[1];
    }
}

// The last tile overlaps the one before it.
VEC_INLINE void attention_product(AttentionBand *out, ptrdiff_t rows, const float *x,
                                  ptrdiff_t row_step, ptrdiff_t step, const Vec *bands,
                                  ptrdiff_t count, const Vec *scale) {
    ptrdiff_t row = 0;
    for (; rows - row >= ATTENTION_ROWS && rows - row != 8 + (ATTENTION_ROWS == 8);
         row += ATTENTION_ROWS) {
        attention_tile(ATTENTION_ROWS, out + row, x + row * row_step, row_step, step, bands, count,
                       scale);
    }
    for (; rows >= 4 && row < rows; row += 4) {
        row = row + 4 > rows ? rows - 4 : row;
        attention_tile(4, out + row, x + row * row_step, row_step, step, bands, count, scale);
    }
    for (; row < rows; row++) {
        attention_tile(1, out + row, x + row * row_step, row_step, step, bands, count, scale);
    }
}

// Replaces scores by their exponentials, and gives the reciprocals of their sums.
static void attention_weigh(AttentionBand *scores, ptrdiff_t keys, Vec *reciprocals) {
    Vec largest[2 * ATTENTION_VECTORS], sums[ATTENTION_VECTORS] = {vec_zero(), vec_zero()};
    VEC_UNROLL
    for (int v = 0; v < 2 * ATTENTION_VECTORS; v++) {
        largest[v] = scores[keys - 1][v % ATTENTION_VECTORS];
    }
    for (ptrdiff_t key = 0; key + 2 <= keys; key += 2) {
        VEC_UNROLL
        for (int v = 0; v < 2 * ATTENTION_VECTORS; v++) {
            largest[v] = vec_max_or_second(
                scores[key + v / ATTENTION_VECTORS][v % ATTENTION_VECTORS], largest[v]);
        }
    }
    largest[0] = vec_max_or_second(largest[0], largest[2]);
    largest[1] = vec_max_or_second(largest[1], largest[3]);
    for (ptrdiff_t key = 0; key < keys; key++) {
        VEC_UNROLL
        for (int v = 0; v < ATTENTION_VECTORS; v++) {
            sums[v] += scores[key][v] = vec_exp_negative(scores[key][v] - largest[v]);
        }
    }
    reciprocals[0] = 1 / sums[0];
    reciprocals[1] = 1 / sums[1];
}

// Turns `rows` rows of a matrix into lanes; the lanes that are left over hold zeros.
static void attention_load_band(AttentionBand *bands, const float *from, const AttentionMatrix *m,
                                ptrdiff_t rows, ptrdiff_t columns) {
    if (rows < ATTENTION_BAND) {
        memset(bands, 0, columns * sizeof *bands);
    }
    copy_plane((char *)bands, (const char *)from,
               (CopyAxis){columns, 4 * (ptrdiff_t)m->column_stride, sizeof *bands},
               (CopyAxis){rows, 4 * (ptrdiff_t)m->row_stride, 4}, 4);
}

static void attention_load_dense(float *to, const float *from, const AttentionMatrix *m,
                                 ptrdiff_t rows, ptrdiff_t columns) {
    copy_plane((char *)to, (const char *)from,
               (CopyAxis){rows, 4 * (ptrdiff_t)m->row_stride, 4 * columns},
               (CopyAxis){columns, 4 * (ptrdiff_t)m->column_stride, 4}, 4);
}

DEFINE_KERNEL(attention) {
    const AttentionParams *p = call->params;
    const AttentionMatrix *m = p->matrices;
    ptrdiff_t count = p->keys, depth = p->depth, width = p->width;
    AttentionBand *queries = call->scratch, *results = queries + depth, *scores = results + width;
    AttentionBand *biases = scores + count;
    float *keys = (float *)(biases + count), *values = keys + count * depth;
    uint32_t bands = (uint32_t)(p->queries - 1) / ATTENTION_BAND + 1;
    const float *held_bias = NULL;
    for (uint32_t task = call->begin; task < call->end; task++) {
        uint32_t index = task / bands;
        ptrdiff_t row = (ptrdiff_t)(task % bands) * ATTENTION_BAND;
        ptrdiff_t rows = p->queries - row < ATTENTION_BAND ? p->queries - row : ATTENTION_BAND;
        if (task == call->begin || row == 0) {
            attention_load_dense(keys, attention_matrix(call, ATTENTION_K, index, 0),
                                 &m[ATTENTION_K], count, depth);
            attention_load_dense(values, attention_matrix(call, ATTENTION_V, index, 0),
                                 &m[ATTENTION_V], count, width);
        }
        attention_load_band(queries, attention_matrix(call, ATTENTION_Q, index, row),
                            &m[ATTENTION_Q], rows, depth);
        AttentionBand scale = {vec_splat(p->scale), vec_splat(p->scale)};
        attention_product(scores, count, keys, depth, 1, *queries, depth, scale);
        if (call->buffers[ATTENTION_BIAS]) {
            const float *bias = attention_matrix(call, ATTENTION_BIAS, index, row);
            if (bias != held_bias) {
                attention_load_band(biases, bias, &m[ATTENTION_BIAS], rows, count);
            }
            held_bias = rows == ATTENTION_BAND ? bias : NULL;
            for (ptrdiff_t key = 0; key < count; key++) {
                scores[key][0] += biases[key][0];
                scores[key][1] += biases[key][1];
            }
        }
        attention_weigh(scores, count, scale);
        attention_product(results, width, values, 1, width, *scores, count, scale);
        copy_plane((char *)attention_matrix(call, ATTENTION_RESULT, index, row),
                   (const char *)results,
                   (CopyAxis){rows, 4, 4 * (ptrdiff_t)m[ATTENTION_RESULT].row_stride},
                   (CopyAxis){width, sizeof *results, 4}, 4);
    }
    return KERNEL_OK;
}

VEC_END
