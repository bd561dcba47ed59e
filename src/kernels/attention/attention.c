// softmax(Q K' * scale + bias) V, for a band of queries at a time. Each query has a lane of its
// own, so that softmax needs nothing across lanes, and the scores never leave the cache.
#include "kernels/attention/masks.h"
#include "kernels/attention/matrix.h"
#include "kernels/copy_plane.h"
#include "kernels/vec_math.h"

VEC_BEGIN

enum { ATTENTION_ROWS = VEC_REGISTERS >= 32 ? 8 : 6 };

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

static void attention_find_largest(const Vec *scores, ptrdiff_t keys, Vec *found) {
    Vec largest[2 * ATTENTION_VECTORS];
    VEC_UNROLL
    for (int v = 0; v < 2 * ATTENTION_VECTORS; v++) {
        largest[v] = scores[(keys - 1) * ATTENTION_VECTORS + v % ATTENTION_VECTORS];
    }
    for (ptrdiff_t key = 0; key + 2 <= keys; key += 2) {
        VEC_UNROLL
        for (int v = 0; v < 2 * ATTENTION_VECTORS; v++) {
            largest[v] = vec_max_or_second(scores[key * ATTENTION_VECTORS + v], largest[v]);
        }
    }
    found[0] = vec_max_or_second(largest[0], largest[2]);
    found[1] = vec_max_or_second(largest[1], largest[3]);
}

// Replaces scores by their exponentials, and gives the reciprocals of their sums.
static void attention_weigh(AttentionBand *scores, ptrdiff_t keys, const Vec *found,
                            Vec *reciprocals) {
    const AttentionBand largest = {found[0], found[1]};
    AttentionBand sums = {vec_zero(), vec_zero()};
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

// A band of queries and the keys and values of its matrix, in scratch.
typedef struct AttentionWork {
    const AttentionParams *p;
    AttentionBand *queries, *results, *scores, *biases;
    float *keys, *values;
    uint32_t *kept; // the mask, as attention_read_mask() gives it; NULL without one
    ptrdiff_t rows;
    const float *bias, *held_bias; // the band's, and the one whose first `held_keys` are loaded
    ptrdiff_t held_keys;
    float largest_key; // as attention_largest_size() gives it; negative until needed
    bool has_finite_values;
} AttentionWork;

// The scores of the first `count` keys, and the largest for each query.
static void attention_score(AttentionWork *w, ptrdiff_t count, Vec *largest) {
    const AttentionParams *p = w->p;
    const AttentionBand scale = {vec_splat(p->scale), vec_splat(p->scale)};
    attention_product(w->scores, count, w->keys, p->depth, 1, *w->queries, p->depth, scale);
    if (w->bias) {
        if (w->bias != w->held_bias || count > w->held_keys) {
            attention_load_band(w->biases, w->bias, &p->matrices[ATTENTION_BIAS], w->rows, count);
            w->held_keys = count;
        }
        w->held_bias = w->rows == ATTENTION_BAND ? w->bias : NULL;
        for (ptrdiff_t key = 0; key < count; key++) {
            w->scores[key][0] += w->biases[key][0];
            w->scores[key][1] += w->biases[key][1];
        }
    }
    if (w->kept) {
        attention_fill_masked(w->scores, w->kept, count, p->fill);
    }
    attention_find_largest(*w->scores, count, largest);
}

// Scores the first `count` keys. True if the others, which are masked, would change nothing: their
// weights would round to zero for each of the `queries`, and meet no infinity or NaN.
static bool attention_score_some(AttentionWork *w, ptrdiff_t count, uint32_t queries,
                                 Vec *largest) {
    const AttentionParams *p = w->p;
    if (w->largest_key < 0) {
        w->largest_key =
            w->kept ? 0 : attention_largest_size(w->keys, (ptrdiff_t)p->keys * p->depth);
        w->has_finite_values =
            attention_largest_size(w->values, (ptrdiff_t)p->keys * p->width) < VEC_INFINITY;
    }
    if (!w->has_finite_values) {
        return false;
    }
    float ceiling = p->fill; // of the scores that are left out
    if (!w->kept) {
        float largest_query =
            attention_largest_size((const float *)w->queries, (ptrdiff_t)p->depth * ATTENTION_BAND);
        ceiling = ATTENTION_MASKING_BIAS + 2 * __builtin_fabsf(p->scale) *
                                               ((float)p->depth * largest_query * w->largest_key);
    }
    attention_score(w, count, largest);
    uint32_t clear = 0;
    for (int v = 0; v < ATTENTION_VECTORS; v++) {
        clear |= vec_mask_bits(vec_less(vec_splat(ATTENTION_UNDERFLOW), largest[v] - ceiling))
                 << v * VEC_LANES;
    }
    return (clear & queries) == queries;
}

static void attention_band(const KernelCall *call, AttentionWork *w, uint32_t index,
                           ptrdiff_t row) {
    const AttentionParams *p = w->p;
    const AttentionMatrix *m = p->matrices;
    attention_load_band(w->queries, attention_matrix(call, ATTENTION_Q, index, row),
                        &m[ATTENTION_Q], w->rows, p->depth);
    w->bias =
        call->buffers[ATTENTION_BIAS] ? attention_matrix(call, ATTENTION_BIAS, index, row) : NULL;
    uint32_t queries = UINT32_MAX >> (32 - w->rows), with_keys = queries;
    ptrdiff_t count = p->keys;
    if (w->kept) {
        with_keys &= attention_read_mask(w->kept, attention_mask(call, index, row),
                                         &m[ATTENTION_MASK], w->rows, &count);
        queries = p->zeroes ? with_keys : queries;
    } else if (w->bias) {
        count = attention_unmasked_keys(w->bias, &m[ATTENTION_BIAS], w->rows, count);
    }
    AttentionBand largest, scale;
    bool may_skip = count < p->keys && queries == with_keys && (count > 0 || !queries);
    count = count > 0 ? count : 1;
    if (!may_skip || !attention_score_some(w, count, queries, largest)) {
        count = p->keys;
        attention_score(w, count, largest);
    }
    attention_weigh(w->scores, count, largest, scale);
    if (p->zeroes) {
        attention_fill_masked(w->scores, w->kept, count, 0);
        attention_fill_masked(&scale, &with_keys, 1, 0);
    }
    attention_product(w->results, p->width, w->values, 1, p->width, *w->scores, count, scale);
    copy_plane((char *)attention_matrix(call, ATTENTION_RESULT, index, row),
               (const char *)w->results,
               (CopyAxis){w->rows, 4, 4 * (ptrdiff_t)m[ATTENTION_RESULT].row_stride},
               (CopyAxis){p->width, sizeof *w->results, 4}, 4);
}

DEFINE_KERNEL(attention) {
    const AttentionParams *p = call->params;
    const AttentionMatrix *m = p->matrices;
    const ptrdiff_t keys = p->keys;
    AttentionWork w = {p, call->scratch};
    w.results = w.queries + p->depth;
    w.scores = w.results + p->width;
    w.biases = w.scores + keys;
    w.keys = (float *)(w.biases + keys);
    w.values = w.keys + keys * p->depth;
    w.kept = call->buffers[ATTENTION_MASK] ? (uint32_t *)(w.values + keys * p->width) : NULL;
    uint32_t bands = (uint32_t)(p->queries - 1) / ATTENTION_BAND + 1;
    for (uint32_t task = call->begin; task < call->end; task++) {
        uint32_t index = task / bands;
        ptrdiff_t row = (ptrdiff_t)(task % bands) * ATTENTION_BAND;
        w.rows = p->queries - row < ATTENTION_BAND ? p->queries - row : ATTENTION_BAND;
        if (task == call->begin || row == 0) {
            attention_load_dense(w.keys, attention_matrix(call, ATTENTION_K, index, 0),
                                 &m[ATTENTION_K], keys, p->depth);
            attention_load_dense(w.values, attention_matrix(call, ATTENTION_V, index, 0),
                                 &m[ATTENTION_V], keys, p->width);
            w.largest_key = -1;
        }
        attention_band(call, &w, index, row);
    }
    return KERNEL_OK;
}

VEC_END
