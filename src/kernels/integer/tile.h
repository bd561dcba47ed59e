// The register tile of integer products: rows of staged inputs by vectors of filters.
#pragma once

#include "kernels/integer/ivec.h"

VEC_BEGIN

// A single row has no use for the other rows' registers, so its tile is wider.
enum {
    TILE_VECTORS = VEC_REGISTERS / 8,
    TILE_PANEL = TILE_VECTORS * VEC_LANES,
    TILE_ROW_VECTORS = 8
};

// sums[row][filter] = start[filter] - excess[row] + the products of the row's words.
typedef struct TileWork {
    const char *staged;
    const int32_t *rows;   // where each row's inputs begin, in bytes
    const int32_t *places; // where each of a row's words lies, from there
    int32_t row_count, words;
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
                              const int32_t *starts, int32_t *out) {
    VecInt sums[INTEGER_TILE_ROWS][TILE_ROW_VECTORS];
    const char *inputs[INTEGER_TILE_ROWS];
    VEC_UNROLL
    for (int r = 0; r < rows; r++) {
        inputs[r] = work->staged + starts[r];
        VEC_UNROLL
        for (int v = 0; v < vectors; v++) {
            sums[r][v] = vec_int_load(work->start + v * VEC_LANES);
        }
    }
    const int shared_rows = rows > 1 ? rows : 0;
    const char *weights = work->weights;
    const ptrdiff_t vector_bytes = work->vector_bytes;
    const int32_t *place = work->places;
    const int32_t *end = place + work->words;
    do {
        ptrdiff_t at = *place;
        VecInt w[TILE_ROW_VECTORS];
        VEC_UNROLL
        for (int v = 0; v < vectors; v++) {
            const char *from = weights + v * vector_bytes;
            w[v] = form == WEIGHTS_PAIRS ? ivec_widen_pairs(from, INTEGER_I8) : ivec_load(from);
            if (rows == 1) {
                sums[0][v] = tile_dot(form, sums[0][v], ivec_splat_word(inputs[0] + at), w[v]);
            }
        }
        VEC_UNROLL
        for (int r = 0; r < shared_rows; r++) {
            VecInt x = ivec_splat_word(inputs[r] + at);
            VEC_UNROLL
            for (int v = 0; v < vectors; v++) {
                sums[r][v] = tile_dot(form, sums[r][v], x, w[v]);
            }
        }
        weights += tile_word_bytes(form);
    } while (++place != end);
    VEC_UNROLL
    for (int r = 0; r < rows; r++) {
        VEC_UNROLL
        for (int v = 0; v < vectors; v++) {
            vec_int_store(out + r * TILE_PANEL + v * VEC_LANES, sums[r][v]);
        }
    }
}

VEC_INLINE void tile_rows(const TileWork *work, WeightForm form, int vectors) {
    const int32_t *row = work->rows;
    const int32_t *end = row + work->row_count;
    int32_t *out = work->sums;
    for (; end - row >= INTEGER_TILE_ROWS;
         row += INTEGER_TILE_ROWS, out += INTEGER_TILE_ROWS * TILE_PANEL) {
        tile_multiply(work, form, INTEGER_TILE_ROWS, vectors, row, out);
    }
    if (end - row >= 4) {
        tile_multiply(work, form, 4, vectors, row, out);
        row += 4;
        out += 4 * TILE_PANEL;
    } else if (end - row == 3) {
        tile_multiply(work, form, 3, vectors, row, out);
        row += 3;
        out += 3 * TILE_PANEL;
    }
    for (; row < end; row++, out += TILE_PANEL) {
        tile_multiply(work, form, 1, vectors, row, out);
    }
}

VEC_INLINE void tile_vectors(const TileWork *work, WeightForm form, int vectors) {
    if (vectors == TILE_ROW_VECTORS) {
        tile_multiply(work, form, 1, TILE_ROW_VECTORS, work->rows, work->sums);
    } else if (TILE_VECTORS == 4 && vectors == 4) {
        tile_rows(work, form, TILE_VECTORS);
    } else if (vectors == 2) {
        tile_rows(work, form, 2);
    } else {
        tile_rows(work, form, 1);
    }
}

// The vectors in the next tile, with so many filters left.
VEC_INLINE int tile_width(int rows, int filters) {
    if (rows == 1 && filters > (TILE_ROW_VECTORS - 1) * VEC_LANES) {
        return TILE_ROW_VECTORS;
    }
    return filters > TILE_PANEL - VEC_LANES ? TILE_VECTORS : filters > VEC_LANES ? 2 : 1;
}

__attribute__((noinline)) static void tile_panel(const TileWork *work, WeightForm form,
                                                 int vectors) {
    if (form == WEIGHTS_PAIRS) {
        tile_vectors(work, WEIGHTS_PAIRS, vectors);
#ifdef IVEC_QUADS
    } else if (form == WEIGHTS_QUADS) {
        tile_vectors(work, WEIGHTS_QUADS, vectors);
#endif
    } else {
        tile_vectors(work, WEIGHTS_WIDE_PAIRS, vectors);
    }
    const int32_t *excess = work->excess;
    int32_t *sums = work->sums;
    for (int32_t i = 0, end = excess ? work->row_count * TILE_PANEL : 0; i < end; i += TILE_PANEL) {
        for (int32_t at = i; at < i + vectors * VEC_LANES; at += VEC_LANES) {
            vec_int_store(sums + at, ivec_sub(vec_int_load(sums + at), vec_int_load(excess + i)));
        }
    }
}

VEC_END
