// Multiplies one block of rows, in blocks of depth, panel by panel.
#pragma once

#include "kernels/product/epilogue.h"
#include "kernels/product/paired.h"
#include "kernels/product/rows.h"

VEC_BEGIN

// Shorter sums would feel the instructions that ask for the result's lines ahead of time.
enum { GEMM_FETCHING_DEPTH = 24 };

// Columns from `first` to `end`, and the part of their sums from `k` to `k_end`.
typedef struct GemmSpan {
    int32_t first, end, k, k_end;
} GemmSpan;

// Where the panel that follows `column` begins, in this block of depth or the next.
VEC_INLINE ptrdiff_t gemm_next_panel(const GemmParams *p, const GemmSpan *span, int32_t column) {
    if (span->end - column > p->panel_width) {
        return (ptrdiff_t)(column + p->panel_width) * p->depth +
               (ptrdiff_t)span->k * p->panel_width;
    }
    return span->k_end == p->depth
               ? 0
               : (ptrdiff_t)span->first * p->depth + (ptrdiff_t)span->k_end * p->panel_width;
}

// `paired` is NULL unless the block's rows have been copied for pairs.
static void gemm_sweep(const GemmParams *p, const GemmBlock *block, PanelJob *job,
                       PairedJob *paired, const GemmSpan *span) {
    const Epilogue *epilogue = &p->epilogue;
    const bool opens = span->k == 0;
    const bool closes = span->k_end == p->depth;
    const int32_t wide =
        !paired && block->rows <= TILE_FEW_ROWS && p->panel_width == PANEL_VECTORS * VEC_LANES
            ? PANEL_WIDE_VECTORS(block->rows) * VEC_LANES
            : INT32_MAX;
    const ptrdiff_t padded = (ptrdiff_t)parts_in(p->columns, VEC_LANES) * VEC_LANES;
    const float *table = block->weights + padded * p->depth;
    for (int32_t column = span->first; column < span->end; column += job->columns) {
        job->columns =
            span->end - column >= wide ? wide : least_of(p->panel_width, span->end - column);
        int32_t vectors = parts_in(job->columns, VEC_LANES);
        panel_aim(job, p, block, column, opens, closes);
        job->sizes = p->scaled ? table + PAIRED_SIZES * padded + column : NULL;
        job->weights = block->weights + (ptrdiff_t)column * p->depth +
                       (ptrdiff_t)span->k * least_of(p->panel_width, vectors * VEC_LANES);
        job->fetches =
            opens && p->depth >= GEMM_FETCHING_DEPTH && span->end - column >= 2 * job->columns;
        job->ahead.address =
            (uintptr_t)block->weights + (uintptr_t)gemm_next_panel(p, span, column) * sizeof(float);
        if (paired && table[PAIRED_SUITS * padded + column] != 0) {
            paired->corrections =
                table + (PAIRED_CORRECTIONS + span->k / p->depth_block) * padded + column;
            paired_multiply(job, paired, block->rows);
        } else if (job->columns == wide) {
            panel_multiply_wide(job, block->rows);
        } else {
            panel_multiply(job, block->rows);
        }
        if (closes && epilogue->activation) {
            epilogue_activate(epilogue, block->bias, column, job->result, block->rows,
                              job->result_stride, job->columns);
        }
    }
}

// Sweeps each stretch of rows that suit pairs, or that do not, by itself.
VEC_INLINE void gemm_sweep_paired(const GemmParams *p, const GemmBlock *block, PanelJob *job,
                                  float *scratch, const GemmSpan *span) {
    const int32_t *sources = job->sources;
    PairedRows rows;
    PairedJob paired = {.depth = span->k_end - span->k};
    paired_copy_rows(job, paired.depth, block->rows, &rows, scratch);
    for (ptrdiff_t first = 0, end = 0; first < block->rows; first = end) {
        while (end < block->rows && rows.suits[end] == rows.suits[first]) {
            end++;
        }
        GemmBlock part = *block;
        part.rows = (int32_t)(end - first);
        part.result += first * p->epilogue.result_stride;
        part.residual = part.residual ? part.residual + first * p->epilogue.residual_stride : NULL;
        paired.x = scratch + first * PAIRED_STRIDE;
        paired.row_corrections = rows.corrections + first;
        paired.row_sizes = rows.sizes + first;
        job->sources = sources + first;
        gemm_sweep(p, &part, job, rows.suits[first] ? &paired : NULL, span);
    }
    job->sources = sources;
}

// A GemmMultiply. `scratch` is for pairs, and may be NULL to do without them.
static void gemm_multiply(const GemmParams *p, const GemmBlock *block, const int32_t *sources,
                          int32_t first, int32_t end, float *scratch) {
    PanelRun runs[GEMM_MAX_BLOCK];
    PanelJob job;
    job.x = block->x;
    job.sources = sources;
    job.runs = runs;
    job.panel_stride = (ptrdiff_t)p->depth * p->panel_width;
    job.result_stride = p->epilogue.result_stride;
    job.low = p->epilogue.low;
    job.high = p->epilogue.high;
    // The block's tiles share the fetching of the next panel.
    int32_t tiles = parts_in(block->rows, TILE_ROWS(VEC_REGISTERS, PANEL_VECTORS));
    job.ahead.step = (uintptr_t)parts_in(p->panel_width * (int32_t)sizeof(float), tiles);
    for (GemmSpan span = {first, end}; span.k < p->depth; span.k = span.k_end) {
        span.k_end = span.k + least_of(p->depth_block, p->depth - span.k);
        job.run_count = gemm_list_runs(p, span.k, span.k_end, runs);
        if (scratch) {
            gemm_sweep_paired(p, block, &job, scratch, &span);
        } else {
            gemm_sweep(p, block, &job, NULL, &span);
        }
    }
}

VEC_END
