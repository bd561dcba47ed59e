// The register tile of integer products: rows of staged inputs by vectors of filters.
#pragma once

#include "kernels/integer/ivec.h"

VEC_BEGIN

enum { TILE_VECTORS = VEC_REGISTERS / 8, TILE_PANEL = TILE_VECTORS * VEC_LANES };

// sums[row][filter] = start[filter] - excess[row] + the products of the row's words.
typedef struct TileWork {
    const char *staged;
    const int32_t *rows;     // where each row's inputs begin, in bytes
    const int32_t *segments; // where each run of words begins, from there
    int32_t row_count, segment_count, words;
    const char *weights;
    ptrdiff_t vector_bytes; // from one vector of filters to the next
    const int32_t *start;
    const int32_t *excess; // may be NULL; laid out as `sums`, whose first vector it fills
    int32_t *sums;         // TILE_PANEL to a row
} TileWork;

VEC_INLINE ptrdiff_t tile_word_bytes(WeightForm form) {
    return form == WEIGHTS_PAIRS ? IVEC_BYTES / 2 : IVEC_BYTES;
}

VEC_INLINE VecInt tile_dot(WeightForm form, VecInt sum, VecInt x, VecInt weights) {
#ifdef IVEC_QUADS
    if (form == WEIGHTS_QUADS) {
        return ivec_dot_quads(sum, x, weights);
    }
#endif
    (void)form;
    return ivec_dot_pairs(sum, x, weights);
}

VEC_INLINE void tile_multiply(const TileWork *work, WeightForm form, int rows, int vectors,
                              int first) {
    VecInt sums[INTEGER_TILE_ROWS][TILE_VECTORS];
    const char *inputs[INTEGER_TILE_ROWS];
    VEC_UNROLL
    for (int r = 0; r < rows; r++) {
        inputs[r] = work->staged + work->rows[first + r];
        VEC_UNROLL
        for (int v = 0; v < vectors; v++) {
            sums[r][v] = vec_int_load(work->start + v * VEC_LANES);
        }
    }
    const char *weights = work->weights;
    const ptrdiff_t vector_bytes = work->vector_bytes;
    const int32_t *segment = work->segments;
    do {
        ptrdiff_t at = *segment;
        const ptrdiff_t end = at + 4 * (ptrdiff_t)work->words;
        do {
            VecInt w[TILE_VECTORS];
            VEC_UNROLL
            for (int v = 0; v < vectors; v++) {
                const char *from = weights + v * vector_bytes;
                w[v] = form == WEIGHTS_PAIRS ? ivec_widen_pairs(from, INTEGER_I8) : ivec_load(from);
            }
            VEC_UNROLL
            for (int r = 0; r < rows; r++) {
                VecInt x = ivec_splat_word(inputs[r] + at);
                VEC_UNROLL
                for (int v = 0; v < vectors; v++) {
                    sums[r][v] = tile_dot(form, sums[r][v], x, w[v]);
                }
            }
            weights += tile_word_bytes(form);
            at += 4;
        } while (at != end);
    } while (++segment != work->segments + work->segment_count);
    int32_t *out = work->sums + first * TILE_PANEL;
    VEC_UNROLL
    for (int r = 0; r < rows; r++) {
        VEC_UNROLL
        for (int v = 0; v < vectors; v++) {
            vec_int_store(out + r * TILE_PANEL + v * VEC_LANES, sums[r][v]);
        }
    }
}

VEC_INLINE void tile_rows(const TileWork *shared, WeightForm form, int vectors) {
    const TileWork work = *shared;
    int row = 0;
    for (; row + INTEGER_TILE_ROWS <= work.row_count; row += INTEGER_TILE_ROWS) {
        tile_multiply(&work, form, INTEGER_TILE_ROWS, vectors, row);
    }
    if (row + 3 <= work.row_count) {
        tile_multiply(&work, form, 3, vectors, row);
        row += 3;
    }
    for (; row < work.row_count; row++) {
        tile_multiply(&work, form, 1, vectors, row);
    }
    for (row = 0; work.excess && row < work.row_count; row++) {
        VEC_UNROLL
        for (int v = 0; v < vectors; v++) {
            int32_t *sum = work.sums + row * TILE_PANEL + v * VEC_LANES;
            vec_int_store(
                sum, ivec_sub(vec_int_load(sum), vec_int_load(work.excess + row * TILE_PANEL)));
        }
    }
}

VEC_INLINE void tile_vectors(const TileWork *work, WeightForm form, int vectors) {
    if (TILE_VECTORS == 4 && vectors == 4) {
        tile_rows(work, form, TILE_VECTORS);
    } else if (vectors == 2) {
        tile_rows(work, form, 2);
    } else {
        tile_rows(work, form, 1);
    }
}

// The vectors in the next tile, with so many filters left: TILE_VECTORS, 2 or 1.
VEC_INLINE int tile_width(int filters) {
    return filters > TILE_PANEL - VEC_LANES ? TILE_VECTORS : filters > VEC_LANES ? 2 : 1;
}

__attribute__((noinline)) static void tile_panel(const TileWork *work, WeightForm form,
                                                 int vectors) {
#ifdef IVEC_QUADS
    if (form == WEIGHTS_QUADS) {
        tile_vectors(work, WEIGHTS_QUADS, vectors);
        return;
    }
#endif
    if (form == WEIGHTS_PAIRS) {
        tile_vectors(work, WEIGHTS_PAIRS, vectors);
    } else {
        tile_vectors(work, WEIGHTS_WIDE_PAIRS, vectors);
    }
}

VEC_END
