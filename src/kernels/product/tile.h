// The register tile that all products share.
#pragma once

#include "kernels/product/params.h"
#include "kernels/vec.h"

enum {
    PANEL_VECTORS = TILE_PANEL_VECTORS(VEC_REGISTERS),
    WIDEST_PANEL_VECTORS = VEC_REGISTERS >= 32 ? 4 : 3,
};

// TILE_SHAPES(X) is X(rows, vectors) for each tile within one panel.
#define TILE_ROWS_TO_4(X, vectors) X(1, vectors) X(2, vectors) X(3, vectors) X(4, vectors)
#define TILE_ROWS_TO_6(X, vectors) TILE_ROWS_TO_4(X, vectors) X(5, vectors) X(6, vectors)
#define TILE_ROWS_TO_8(X, vectors) TILE_ROWS_TO_6(X, vectors) X(7, vectors) X(8, vectors)
#if VEC_REGISTERS >= 32
#define TILE_SHAPES(X)                                                                             \
    TILE_ROWS_TO_8(X, 1) TILE_ROWS_TO_8(X, 2) TILE_ROWS_TO_8(X, 3) TILE_ROWS_TO_6(X, 4)
#else
#define TILE_SHAPES(X) TILE_ROWS_TO_8(X, 1) TILE_ROWS_TO_6(X, 2) TILE_ROWS_TO_4(X, 3)
#endif

#if defined(VEC_X86)
#define VEC_FETCH_TO_WRITE(address) __asm__("prefetchw (%0)" : : "r"(address))
#else
#define VEC_FETCH_TO_WRITE(address) __builtin_prefetch(address, 1)
#endif

VEC_BEGIN

typedef Vec TileSums[TILE_MAX_ROWS][TILE_MAX_VECTORS];

// A stretch of each row of the left side.
typedef struct PanelRun {
    int32_t begin, end;
} PanelRun;

// Weights that will be needed soon: a tile fetches `step` more bytes of them with each row that it
// reads. An integer, as it may run past their end.
typedef struct Lookahead {
    uintptr_t address, step;
} Lookahead;

VEC_INLINE int32_t least_of(int32_t a, int32_t b) {
    return a < b ? a : b;
}

VEC_INLINE int32_t parts_in(int32_t count, int32_t part) {
    return count / part + (count % part != 0);
}

// sums[i] += x[i][k] * (row k of the weights), for k from `begin` to `end`. A tile wider than any
// panel spans several, which lie `panel_stride` apart.
VEC_INLINE const float *tile_accumulate(int rows, int vectors, TileSums sums, const float *const *x,
                                        ptrdiff_t begin, ptrdiff_t end, const float *weights,
                                        ptrdiff_t panel_stride, Lookahead *ahead) {
    const bool spans = vectors > WIDEST_PANEL_VECTORS;
    const int width = spans ? PANEL_VECTORS : vectors;
    ptrdiff_t k = begin;
    do {
        Vec row[TILE_MAX_VECTORS];
        Vec factors[TILE_MAX_ROWS];
        // Whichever side is smaller stays in registers while the other passes by.
        if (spans) {
            VEC_UNROLL
            for (int i = 0; i < rows; i++) {
                factors[i] = vec_splat(x[i][k]);
            }
            VEC_UNROLL
            for (int j = 0; j < vectors; j++) {
                row[j] = vec_load(weights + j / width * panel_stride + j % width * VEC_LANES);
                VEC_UNROLL
                for (int i = 0; i < rows; i++) {
                    sums[i][j] = vec_fma(factors[i], row[j], sums[i][j]);
                }
            }
        } else {
            VEC_UNROLL
            for (int j = 0; j < vectors; j++) {
                row[j] = vec_load(weights + j * VEC_LANES);
            }
            VEC_UNROLL
            for (int i = 0; i < rows; i++) {
                factors[i] = vec_splat(x[i][k]);
                VEC_UNROLL
                for (int j = 0; j < vectors; j++) {
                    sums[i][j] = vec_fma(factors[i], row[j], sums[i][j]);
                }
            }
            if (vectors > 1) {
                __builtin_prefetch((const void *)ahead->address, 0, 2);
                ahead->address += ahead->step;
            }
        }
        weights += width * VEC_LANES;
    } while (++k != end);
    return weights;
}

// The sum of each of four vectors, in the first four lanes.
VEC_INLINE Vec tile_four_sums(const Vec *v) {
    VecMask odd = vec_int_equal(vec_iota() & 1, vec_int_splat(1));
    VecMask upper = vec_int_equal(vec_iota() & 2, vec_int_splat(2));
    Vec a = vec_select(odd, v[1], v[0]) + vec_swap_lanes(vec_select(odd, v[0], v[1]), 1);
    Vec b = vec_select(odd, v[3], v[2]) + vec_swap_lanes(vec_select(odd, v[2], v[3]), 1);
    Vec totals = vec_select(upper, b, a) + vec_swap_lanes(vec_select(upper, a, b), 2);
    VEC_UNROLL
    for (int distance = 4; distance < VEC_LANES; distance *= 2) {
        totals += vec_swap_lanes(totals, distance);
    }
    return totals;
}

// What a thread takes at once.
typedef struct Share {
    uint32_t matrix, tasks;
    int32_t row, rows;
    int32_t first, end; // among the tasks across
} Share;

// The share that begins with `task`, of a product with so many `rows`.
VEC_INLINE Share tile_share(const Sharing *sharing, int32_t rows, uint32_t task, uint32_t end) {
    const uint32_t across = (uint32_t)sharing->across;
    const uint32_t bands = (uint32_t)sharing->bands;
    const int32_t first = (int32_t)(task % across);
    const int32_t band = (int32_t)(task / across % bands);
    const int32_t left = (int32_t)(end - task);
    int32_t whole = first == 0 ? least_of(left / sharing->across, sharing->bands - band) : 0;
    int32_t joined = whole > sharing->joined ? parts_in(whole, parts_in(whole, sharing->joined))
                                             : whole + !whole;
    int32_t count = least_of(sharing->across - first, left);
    int32_t row = (int32_t)((int64_t)rows * band / bands);
    return (Share){task / across / bands,
                   (uint32_t)(joined * count),
                   row,
                   (int32_t)((int64_t)rows * (band + joined) / bands) - row,
                   first,
                   first + count};
}

// Rows as `full` tiles of the most rows, then up to two smaller ones. Two of middling height beat
// a full one and a sliver, whose few sums would wait on each other.
typedef struct RowSplit {
    int32_t height, full, rest[2];
} RowSplit;

VEC_INLINE RowSplit tile_split_rows(int32_t rows, int32_t vectors) {
    int32_t height = TILE_ROWS(VEC_REGISTERS, vectors);
    RowSplit split = {height, rows / height, {rows % height, 0}};
    if (split.full > 0 && split.rest[0] > 0 && split.rest[0] < height - 1) {
        int32_t both = height + split.rest[0];
        split = (RowSplit){height, split.full - 1, {both - both / 2, both / 2}};
    }
    return split;
}

VEC_END
