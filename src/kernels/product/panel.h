// Multiplies rows by one panel of packed weights, with the epilogue's bias, residual and clamp.
#pragma once

#include "kernels/product/epilogue.h"
#include "kernels/product/rows.h"

// Wide tiles, for few rows.
#define PANEL_WIDE_VECTORS(rows) ((rows) == 1 || VEC_REGISTERS >= 32 ? 8 : 4)

VEC_BEGIN

typedef struct PanelJob {
    Vec start[TILE_MAX_VECTORS]; // of each sum
    // For scaled weights, each sum is multiplied by its column's size, and only then gets its bias.
    Vec bias[TILE_MAX_VECTORS];
    const float *sizes;
    const float *x;
    const int32_t *sources; // where each row begins in x
    const PanelRun *runs;
    int32_t run_count;
    int32_t columns;
    const float *weights;
    ptrdiff_t panel_stride;
    Lookahead ahead;
    const float *addend; // may be NULL, or the result itself
    float *result;
    ptrdiff_t addend_stride, result_stride;
    bool clamps, fetches;
    float low, high;
} PanelJob;

// Sets how the job's sums start and end, at `column` of a block. The first block of depth `opens`
// them, and the last `closes` them.
VEC_INLINE void panel_aim(PanelJob *job, const GemmParams *p, const GemmBlock *block,
                          int32_t column, bool opens, bool closes) {
    const Epilogue *epilogue = &p->epilogue;
    for (int32_t j = 0; j * VEC_LANES < job->columns; j++) {
        Vec bias = opens ? epilogue_bias(epilogue, block->bias, column + j * VEC_LANES,
                                         job->columns - j * VEC_LANES)
                         : vec_zero();
        job->start[j] = p->scaled ? vec_zero() : bias;
        job->bias[j] = bias;
    }
    job->result = block->result + column;
    job->addend = !opens ? job->result : block->residual ? block->residual + column : NULL;
    job->addend_stride = opens ? epilogue->residual_stride : epilogue->result_stride;
    job->clamps = closes && epilogue->clamps;
}

// Asks for the lines that these rows will need at the next panel: they may be in another core's
// cache.
VEC_INLINE void panel_fetch_next(int rows, int vectors, const PanelJob *job, ptrdiff_t first_row) {
    const ptrdiff_t width = vectors * VEC_LANES;
    if (!job->fetches) {
        return;
    }
    const float *result = job->result + first_row * job->result_stride + width;
    VEC_UNROLL
    for (int i = 0; i < rows; i++) {
        VEC_UNROLL
        for (ptrdiff_t at = 0; at < width; at += 16) {
            VEC_FETCH_TO_WRITE(result + i * job->result_stride + at);
        }
    }
}

VEC_INLINE void panel_finish(int rows, int vectors, TileSums sums, const PanelJob *job,
                             ptrdiff_t first_row) {
    const int last = job->columns - (vectors - 1) * VEC_LANES;
    if (job->sizes) {
        VEC_UNROLL
        for (int j = 0; j < vectors; j++) {
            Vec size = vec_load(job->sizes + j * VEC_LANES);
            VEC_UNROLL
            for (int i = 0; i < rows; i++) {
                sums[i][j] = vec_fma(sums[i][j], size, job->bias[j]);
            }
        }
    }
    if (job->addend) {
        const float *addend = job->addend + first_row * job->addend_stride;
        VEC_UNROLL
        for (int i = 0; i < rows; i++, addend += job->addend_stride) {
            VEC_UNROLL
            for (int j = 0; j < vectors; j++) {
                sums[i][j] +=
                    vec_load_up_to(addend + j * VEC_LANES, j < vectors - 1 ? VEC_LANES : last);
            }
        }
    }
    if (job->clamps) {
        VEC_UNROLL
        for (int at = 0; at < rows * vectors; at++) {
            sums[at / vectors][at % vectors] =
                vec_max_or_second(vec_splat(job->low), sums[at / vectors][at % vectors]);
        }
    }
    if (job->clamps && job->high < __builtin_inff()) {
        VEC_UNROLL
        for (int at = 0; at < rows * vectors; at++) {
            sums[at / vectors][at % vectors] =
                vec_min_or_second(vec_splat(job->high), sums[at / vectors][at % vectors]);
        }
    }
    const ptrdiff_t stride = job->result_stride;
    float *result = job->result + first_row * stride;
    // Where rows lie end to end, a whole vector may run into the next, which is written after it.
    const bool spills = stride == job->columns && 2 * stride >= VEC_LANES;
    Vec ends[TILE_MAX_ROWS];
    VEC_UNROLL
    for (int i = 0; i < rows; i++) {
        VEC_UNROLL
        for (int j = 0; j < vectors - 1; j++) {
            vec_store(result + i * stride + j * VEC_LANES, sums[i][j]);
        }
        vec_store(last == VEC_LANES || (spills && i < rows - 1)
                      ? result + i * stride + (vectors - 1) * VEC_LANES
                      : (float *)&ends[i],
                  sums[i][vectors - 1]);
    }
    if (last < VEC_LANES) {
        VEC_ROLLED
        for (int i = spills ? rows - 1 : 0; i < rows; i++) {
            vec_store_part(result + i * stride + (vectors - 1) * VEC_LANES, ends[i], last);
        }
    }
}

VEC_INLINE void panel_tiles(int rows, int vectors, PanelJob *job, ptrdiff_t row, ptrdiff_t end) {
    Lookahead ahead = job->ahead;
    for (; row < end; row += rows) {
        TileSums sums;
        const float *x[TILE_MAX_ROWS];
        VEC_UNROLL
        for (int i = 0; i < rows; i++) {
            x[i] = job->x + job->sources[row + i];
            VEC_UNROLL
            for (int j = 0; j < vectors; j++) {
                sums[i][j] = job->start[j];
            }
        }
        panel_fetch_next(rows, vectors, job, row);
        const float *weights = job->weights;
        for (const PanelRun *run = job->runs, *stop = run + job->run_count; run != stop; run++) {
            weights = tile_accumulate(rows, vectors, sums, x, run->begin, run->end, weights,
                                      job->panel_stride, &ahead);
        }
        panel_finish(rows, vectors, sums, job, row);
    }
    job->ahead = ahead;
}

typedef void PanelTiles(PanelJob *job, ptrdiff_t row, ptrdiff_t end);

#define PANEL_TILES(rows, vectors)                                                                 \
    static void panel_tiles_##rows##_##vectors(PanelJob *job, ptrdiff_t row, ptrdiff_t end) {      \
        panel_tiles(rows, vectors, job, row, end);                                                 \
    }
TILE_SHAPES(PANEL_TILES)
#undef PANEL_TILES

VEC_INLINE void panel_multiply_with(PanelTiles *const tiles[][TILE_MAX_ROWS], PanelJob *job,
                                    int32_t rows) {
    int32_t vectors = parts_in(job->columns, VEC_LANES);
    RowSplit split = tile_split_rows(rows, vectors);
    ptrdiff_t row = split.full * split.height;
    if (row > 0) {
        tiles[vectors - 1][split.height - 1](job, 0, row);
    }
    for (int i = 0; i < 2 && split.rest[i] > 0; row += split.rest[i++]) {
        tiles[vectors - 1][split.rest[i] - 1](job, row, row + split.rest[i]);
    }
}

// The job's columns, which lie in one panel, for `rows` rows.
VEC_INLINE void panel_multiply(PanelJob *job, int32_t rows) {
#define PANEL_ENTRY(rows, vectors) [(vectors)-1][(rows)-1] = panel_tiles_##rows##_##vectors,
    static PanelTiles *const tiles[4][TILE_MAX_ROWS] = {TILE_SHAPES(PANEL_ENTRY)};
#undef PANEL_ENTRY
    panel_multiply_with(tiles, job, rows);
}

// The job's columns, which fill PANEL_WIDE_VECTORS(rows) of whole panels, for few rows.
static __attribute__((noinline, unused)) void panel_multiply_wide(PanelJob *job, int32_t rows) {
    if (rows == 1) {
        panel_tiles(1, PANEL_WIDE_VECTORS(1), job, 0, 1);
    } else if (rows == 2) {
        panel_tiles(2, PANEL_WIDE_VECTORS(2), job, 0, 2);
    } else {
        panel_tiles(3, PANEL_WIDE_VECTORS(3), job, 0, 3);
    }
}

VEC_END
