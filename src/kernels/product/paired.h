// Products past the peak of the multipliers, on cores whose adders have pipes of their own.
//
// By Winograd's identity, a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1. The last two terms
// are summed once for a row and once for a column, so two additions replace a multiplication. Of
// every four terms, two go this way and two plainly, which keeps both kinds of pipe busy.
//
// It is accurate only where both sides are of one size. So pair_panels scales each column by a
// power of two, and marks only panels without small rows or sparse columns; and each row of x is
// scaled here, by itself. A row that is not finite, or is extreme, takes the plain tiles.
#pragma once

#include "kernels/product/panel.h"
#include "kernels/product/scales.h"

enum {
    PAIRED_ROWS = TILE_PAIRED_ROWS(VEC_REGISTERS),
    PAIRED_STRIDE = TILE_PAIRED_STRIDE(VEC_LANES)
};

VEC_BEGIN

// What was measured of each row of a block, with room for a last group of four.
typedef struct PairedRows {
    float corrections[GEMM_MAX_BLOCK + 4]; // -(sum of a0 a1)
    float sizes[GEMM_MAX_BLOCK + 4];       // what the row was divided by
    bool suits[GEMM_MAX_BLOCK + 4];
} PairedRows;

typedef struct PairedJob {
    const float *x; // scaled rows
    const float *row_corrections, *row_sizes;
    const float *corrections; // of the panel's columns
    int32_t depth;
} PairedJob;

// The tile needs every register and nearly every issue slot, so its sums must stay where they are
// and its steps in order: left alone, compilers add enough moves to undo the gain.
#if defined(VEC_X86)
#define PAIRED_ACCUMULATE(sum, a, b)                                                               \
    __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b))
#define PAIRED_PIN(x) __asm__ volatile("" : "+v"(x))
#else
#define PAIRED_ACCUMULATE(sum, a, b) ((sum) = vec_fma(a, b, sum))
#define PAIRED_PIN(x) (void)(x)
#endif

static inline bool paired_is_zero(const float *x, const PanelJob *job) {
    VecMask other = vec_first_lanes(0);
    for (const PanelRun *run = job->runs; run < job->runs + job->run_count; run++) {
        for (ptrdiff_t k = run->begin; k < run->end; k += VEC_LANES) {
            other |= ~vec_equal(vec_load_up_to(x + k, run->end - k), vec_zero());
        }
    }
    return !vec_any(other);
}

VEC_INLINE void paired_measure_step(const float *const *x, ptrdiff_t k, int count, Vec *squares,
                                    Vec *products) {
    VEC_UNROLL
    for (int i = 0; i < 4; i++) {
        Vec a = vec_load_up_to(x[i] + k, count);
        VEC_KEEP(a);
        squares[i] = vec_fma(a, a, squares[i]);
        products[i] = vec_fnma(a, vec_swap_lanes(a, 1), products[i]);
    }
}

// Measures four rows from `row` on. Each run but the last has a multiple of four elements.
VEC_INLINE void paired_measure(const PanelJob *job, int32_t depth, int32_t row, int32_t count,
                               PairedRows *rows) {
    const float *x[4];
    Vec squares[4];
    Vec products[4];
    VEC_UNROLL
    for (int i = 0; i < 4; i++) {
        x[i] = job->x + job->sources[least_of(row + i, count - 1)];
        squares[i] = products[i] = vec_zero();
    }
    for (const PanelRun *run = job->runs; run < job->runs + job->run_count; run++) {
        ptrdiff_t k = run->begin;
        for (; k + VEC_LANES <= run->end; k += VEC_LANES) {
            paired_measure_step(x, k, VEC_LANES, squares, products);
        }
        if (k < run->end) {
            paired_measure_step(x, k, (int)(run->end - k) & (VEC_LANES - 1), squares, products);
        }
    }
    VEC_UNROLL
    for (int i = 0; i < 4; i++) {
        products[i] =
            vec_select(vec_int_equal(vec_iota() & 3, vec_int_splat(0)), products[i], vec_zero());
    }
    Vec mean = tile_four_sums(squares) * (1 / (float)depth);
    VecMask suits = paired_is_moderate(mean);
    Vec size = paired_root(mean);
    Vec scale = paired_inverse(size);
    vec_store_part(rows->sizes + row, vec_select(suits, size, vec_zero()), 4);
    vec_store_part(rows->corrections + row,
                   vec_select(suits, tile_four_sums(products) * scale * scale, vec_zero()), 4);
    unsigned bits = vec_mask_bits(suits);
    for (int i = 0; i < 4; i++) {
        rows->suits[row + i] = bits >> i & 1 || paired_is_zero(x[i], job);
    }
}

// Measures `count` rows of the job, and copies them to `scratch`, scaled.
static inline void paired_copy_rows(const PanelJob *job, int32_t depth, int32_t count,
                                    PairedRows *rows, float *scratch) {
    enum { GROUP = 16 }; // rows that are still in L1 when they are copied
    for (int32_t first = 0; first < count; first += GROUP) {
        const int32_t end = least_of(first + GROUP, count);
        for (int32_t row = first; row < end; row += 4) {
            paired_measure(job, depth, row, count, rows);
        }
        for (ptrdiff_t row = first; row < end; row++) {
            const Vec scale =
                paired_inverse(vec_splat(rows->sizes[row] != 0 ? rows->sizes[row] : 1));
            float *to = scratch + row * PAIRED_STRIDE;
            for (const PanelRun *run = job->runs; run < job->runs + job->run_count; run++) {
                const float *from = job->x + job->sources[row] + run->begin;
                const ptrdiff_t length = run->end - run->begin;
                ptrdiff_t k = 0;
                for (; k + 2 * VEC_LANES <= length; k += 2 * VEC_LANES) {
                    vec_store(to + k, vec_load(from + k) * scale);
                    vec_store(to + k + VEC_LANES, vec_load(from + k + VEC_LANES) * scale);
                }
                for (; k < length; k += VEC_LANES) {
                    vec_store(to + k, vec_load_up_to(from + k, length - k) * scale);
                }
                to += length;
            }
        }
    }
}

VEC_INLINE void paired_plain_term(int rows, TileSums sums, const float *x, const float *weights) {
    Vec b[PANEL_VECTORS];
    VEC_UNROLL
    for (int j = 0; j < PANEL_VECTORS; j++) {
        b[j] = vec_load(weights + j * VEC_LANES);
        PAIRED_PIN(b[j]);
    }
    VEC_UNROLL
    for (int i = 0; i < rows; i++) {
        Vec a = vec_splat(x[i * PAIRED_STRIDE]);
        VEC_UNROLL
        for (int j = 0; j < PANEL_VECTORS; j++) {
            PAIRED_ACCUMULATE(sums[i][j], a, b[j]);
        }
    }
}

VEC_INLINE void paired_two_terms(int rows, TileSums sums, const float *x, const float *weights) {
    Vec b[2 * PANEL_VECTORS];
    VEC_UNROLL
    for (int j = 0; j < 2 * PANEL_VECTORS; j++) {
        b[j] = vec_load(weights + j * VEC_LANES);
        PAIRED_PIN(b[j]);
    }
    VEC_UNROLL
    for (int i = 0; i < rows; i++) {
        Vec a0 = vec_splat(x[i * PAIRED_STRIDE]);
        Vec a1 = vec_splat(x[i * PAIRED_STRIDE + 1]);
        VEC_UNROLL
        for (int j = 0; j < PANEL_VECTORS; j++) {
            PAIRED_ACCUMULATE(sums[i][j], a0 + b[PANEL_VECTORS + j], a1 + b[j]);
        }
    }
}

VEC_INLINE void paired_tiles(int rows, PanelJob *job, const PairedJob *paired, ptrdiff_t row,
                             ptrdiff_t end) {
    const ptrdiff_t width = PANEL_VECTORS * VEC_LANES;
    const ptrdiff_t depth = paired->depth;
    const int lines = width >= 64 ? 4 : 1; // of cache, in a row of the panel
    Lookahead ahead = job->ahead;
    for (; row < end; row += rows) {
        TileSums sums;

        VEC_UNROLL
        for (int i = 0; i < rows; i++) {

            VEC_UNROLL
            for (int j = 0; j < PANEL_VECTORS; j++) {
                sums[i][j] = vec_load(paired->corrections + j * VEC_LANES) +
                             paired->row_corrections[row + i];
            }
        }
        panel_fetch_next(rows, PANEL_VECTORS, job, row);
        const float *weights = job->weights;
        const float *x = paired->x + row * PAIRED_STRIDE;

        for (const float *stop = x + (depth & -4); x != stop; x += 4, weights += 4 * width) {
            paired_plain_term(rows, sums, x + 2, weights + 2 * width);
            paired_two_terms(rows, sums, x, weights);
            paired_plain_term(rows, sums, x + 3, weights + 3 * width);
            VEC_UNROLL
            for (int line = 0; line < lines; line++) {
                __builtin_prefetch((const void *)ahead.address, 0, 2);
                ahead.address += 4 / lines * ahead.step;
            }
        }
        if (depth & 2) {
            paired_two_terms(rows, sums, x, weights);
            x += 2;
            weights += 2 * width;
        }
        if (depth & 1) {
            paired_plain_term(rows, sums, x, weights);
        }
        VEC_UNROLL
        for (int i = 0; i < rows; i++) {
            VEC_UNROLL
            for (int j = 0; j < PANEL_VECTORS; j++) {
                sums[i][j] *= paired->row_sizes[row + i];
            }
        }
        panel_finish(rows, PANEL_VECTORS, sums, job, row);
    }
    job->ahead = ahead;
}

// The job's columns, which fill a panel that suits pairs.
static __attribute__((noinline)) void paired_multiply(PanelJob *job, const PairedJob *paired,
                                                      int32_t rows) {
    const int32_t full = rows / PAIRED_ROWS * PAIRED_ROWS;
    paired_tiles(PAIRED_ROWS, job, paired, 0, full);
    switch (rows - full) {
#define PAIRED_REST(count)                                                                         \
    case count:                                                                                    \
        paired_tiles(count, job, paired, full, full + (count));                                    \
        break;
        PAIRED_REST(1)
        PAIRED_REST(2)
        PAIRED_REST(3)
#if VEC_REGISTERS >= 32
        PAIRED_REST(4)
#endif
#undef PAIRED_REST
    default:
        break;
    }
}

VEC_END
