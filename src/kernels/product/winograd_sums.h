// The products of Winograd's convolution, one for each position, and the weights that they take.
//
// Large filters stay in the direct convolution's packed form and are expanded piece by piece in
// cache: that costs less than reading four to seven times the bytes from memory.
#pragma once

#include "kernels/kernel.h"
#include "kernels/product/winograd_patches.h"
#include "kernels/product/winograd_transforms.h"

VEC_BEGIN

// What differs from panel to panel.
typedef struct WinogradPanel {
    int32_t column, columns, width;
    ptrdiff_t tap_step, size; // in the packed form
    ptrdiff_t packed_at, expanded_at;
} WinogradPanel;

VEC_INLINE int winograd_span(const WinogradParams *p) {
    return p->outputs + 2;
}

VEC_INLINE int winograd_lines(const WinogradParams *p) {
    return p->square ? winograd_span(p) : 1;
}

VEC_INLINE WinogradPanel winograd_panel(const WinogradParams *p, uint32_t index) {
    WinogradPanel panel = {.column = (int32_t)index * p->panel_width};
    const ConvAxis *axes = p->shape.axes;
    ptrdiff_t taps = (ptrdiff_t)axes[0].taps * axes[1].taps * axes[2].taps;
    ptrdiff_t before = (ptrdiff_t)panel.column * p->shape.channels;
    panel.columns = least_of(p->panel_width, p->columns - panel.column);
    panel.width = parts_in(panel.columns, VEC_LANES) * VEC_LANES;
    panel.tap_step = (ptrdiff_t)p->shape.channels * panel.width;
    panel.size = taps * panel.tap_step;
    panel.packed_at = before * taps;
    panel.expanded_at = before * p->planes * winograd_lines(p) * winograd_span(p);
    return panel;
}

// A `full` plane has all its taps.
VEC_INLINE void winograd_expand_as(int outputs, bool full, const WinogradPlane *plane, int line,
                                   const float *taps, ptrdiff_t tap_step, ptrdiff_t count,
                                   float *to, ptrdiff_t step) {
    const ptrdiff_t down = plane->down * tap_step;
    const ptrdiff_t across = plane->across * tap_step;
    const int lines = full ? WINOGRAD_TAPS : plane->lines;
    const int columns = full ? WINOGRAD_TAPS : lines ? plane->columns : 0;
    Vec g[WINOGRAD_TAPS];
    if (line == 0 || line == outputs + 1) {
        const int i = line == 0 ? 0 : 2;
        for (ptrdiff_t at = 0; at < count; at += VEC_LANES) {
            VEC_UNROLL
            for (int j = 0; j < WINOGRAD_TAPS; j++) {
                g[j] = i < lines && j < columns ? vec_load(taps + i * down + j * across + at)
                                                : vec_zero();
            }
            winograd_taps(outputs, g, to + at, step);
        }
        return;
    }
    const WinogradPoint point = winograd_point(outputs, (line - 1) / 2);
    const Vec second = vec_splat(line % 2 ? point.p : -point.p);
    const Vec third = vec_splat(point.square);
    for (ptrdiff_t at = 0; at < count; at += VEC_LANES) {
        VEC_UNROLL
        for (int j = 0; j < WINOGRAD_TAPS; j++) {
            const ptrdiff_t tap = j * across + at;
            g[j] = j < columns ? vec_load(taps + tap) : vec_zero();
            g[j] = j < columns && lines > 2 ? vec_fma(third, vec_load(taps + tap + 2 * down), g[j])
                                            : g[j];
            g[j] = j < columns && lines > 1 ? vec_fma(second, vec_load(taps + tap + down), g[j])
                                            : g[j];
        }
        winograd_taps(outputs, g, to + at, step);
    }
}

// Expands the terms from `k` to `end` of a packed panel to one line of positions, `step` apart.
static void winograd_expand_line(const WinogradParams *p, const WinogradPlane *planes,
                                 const WinogradPanel *panel, const float *packed, int line,
                                 int32_t k, int32_t end, float *to, ptrdiff_t step) {
    const int32_t channels = p->shape.channels;
    for (int32_t terms; k < end; k += terms) {
        const WinogradPlane *plane = &planes[k / channels];
        terms = least_of(channels - k % channels, end - k);
        const float *taps =
            packed + plane->tap * panel->tap_step + (ptrdiff_t)(k % channels) * panel->width;
        const ptrdiff_t count = (ptrdiff_t)terms * panel->width;
        const bool full =
            plane->columns == WINOGRAD_TAPS && plane->lines == (p->square ? WINOGRAD_TAPS : 1);
        if (p->outputs == 4 && full) {
            winograd_expand_as(4, true, plane, line, taps, panel->tap_step, count, to, step);
        } else if (p->outputs == 4) {
            winograd_expand_as(4, false, plane, line, taps, panel->tap_step, count, to, step);
        } else if (full) {
            winograd_expand_as(6, true, plane, line, taps, panel->tap_step, count, to, step);
        } else {
            winograd_expand_as(6, false, plane, line, taps, panel->tap_step, count, to, step);
        }
        to += count;
    }
}

// For some positions, sums (+)= inputs * weights over `depth` channels.
typedef struct WinogradJob {
    const float *inputs, *weights;
    float *sums;
    ptrdiff_t input_stride; // between tiles
    ptrdiff_t input_step, weight_step, sum_step;
    int32_t positions, depth;
    bool adds;
    Lookahead ahead;
} WinogradJob;

VEC_INLINE void winograd_tiles(int rows, int vectors, WinogradJob *job, ptrdiff_t position,
                               ptrdiff_t first, ptrdiff_t end) {
    Lookahead ahead = job->ahead;
    const ptrdiff_t stride = job->input_stride;
    const float *inputs = job->inputs + position * job->input_step + first * stride;
    const float *weights = job->weights + position * job->weight_step;
    float *to = job->sums + position * job->sum_step + first * vectors * VEC_LANES;
    for (ptrdiff_t row = first; row < end; row += rows, inputs += rows * stride) {
        TileSums sums;
        const float *x[TILE_MAX_ROWS];
        VEC_UNROLL
        for (int i = 0; i < rows; i++) {
            x[i] = inputs + i * stride;
            VEC_UNROLL
            for (int j = 0; j < vectors; j++) {
                sums[i][j] = vec_zero();
            }
        }
        tile_accumulate(rows, vectors, sums, x, 0, job->depth, weights, 0, &ahead);
        if (job->adds) {
            VEC_UNROLL
            for (int at = 0; at < rows * vectors; at++) {
                sums[at / vectors][at % vectors] += vec_load(to + at * VEC_LANES);
            }
        }
        VEC_UNROLL
        for (int at = 0; at < rows * vectors; at++) {
            vec_store(to + at * VEC_LANES, sums[at / vectors][at % vectors]);
        }
        to += rows * vectors * VEC_LANES;
    }
    job->ahead = ahead;
}

typedef void WinogradTiles(WinogradJob *job, ptrdiff_t position, ptrdiff_t first, ptrdiff_t end);

#define WINOGRAD_TILES(rows, vectors)                                                              \
    static void winograd_tiles_##rows##_##vectors(WinogradJob *job, ptrdiff_t position,            \
                                                  ptrdiff_t first, ptrdiff_t end) {                \
        winograd_tiles(rows, vectors, job, position, first, end);                                  \
    }
TILE_SHAPES(WINOGRAD_TILES)
#undef WINOGRAD_TILES

static void winograd_multiply(WinogradJob *job, const RowSplit *split, int32_t vectors) {
#define WINOGRAD_ENTRY(rows, vectors) [(vectors)-1][(rows)-1] = winograd_tiles_##rows##_##vectors,
    static WinogradTiles *const tiles[4][TILE_MAX_ROWS] = {TILE_SHAPES(WINOGRAD_ENTRY)};
#undef WINOGRAD_ENTRY
    for (int32_t position = 0; position < job->positions; position++) {
        ptrdiff_t row = split->full * split->height;
        if (row > 0) {
            tiles[vectors - 1][split->height - 1](job, position, 0, row);
        }
        for (int i = 0; i < 2 && split->rest[i] > 0; row += split->rest[i++]) {
            tiles[vectors - 1][split->rest[i] - 1](job, position, row, row + split->rest[i]);
        }
    }
}

// Fills the sums of a block of `count` tiles for one panel.
static void winograd_sum(const KernelCall *call, const WinogradPlane *planes,
                         const WinogradPanel *panel, int32_t count) {
    const WinogradParams *p = call->params;
    float *scratch = call->scratch;
    const int32_t depth = p->planes * p->shape.channels;
    const int32_t vectors = panel->width / VEC_LANES;
    const int32_t positions = winograd_lines(p) * winograd_span(p);
    const RowSplit split = tile_split_rows(count, vectors);
    WinogradJob job = {
        .inputs = scratch,
        .sums = scratch + p->sums_at,
        .input_stride = depth,
        .input_step = p->input_step,
        .sum_step = p->sum_step,
        .ahead = {(uintptr_t)scratch, 0},
    };
    if (p->expanded) {
        job.weights = (const float *)call->buffers[WINOGRAD_BUFFER_EXPANDED] + panel->expanded_at;
        job.weight_step = (ptrdiff_t)depth * panel->width;
        job.positions = positions;
        job.depth = depth;
        winograd_multiply(&job, &split, vectors);
        return;
    }
    // Meanwhile the next panel arrives, a little with each row of weights that a tile passes.
    const float *packed = (const float *)call->buffers[BUFFER_WEIGHTS] + panel->packed_at;
    size_t passes = (size_t)parts_in(count, split.height) * positions * depth;
    job.ahead = (Lookahead){(uintptr_t)(packed + panel->size),
                            (panel->size * sizeof(float) + passes - 1) / passes};
    job.weights = scratch + p->weights_at;
    job.weight_step = p->weight_step;
    job.positions = winograd_span(p);
    for (int32_t k = 0; k < depth; k += job.depth, job.adds = true) {
        job.depth = least_of(p->depth_block, depth - k);
        for (ptrdiff_t line = 0; line < winograd_lines(p); line++) {
            winograd_expand_line(p, planes, panel, packed, (int)line, k, k + job.depth,
                                 scratch + p->weights_at, p->weight_step);
            job.inputs = scratch + line * job.positions * p->input_step + k;
            job.sums = scratch + p->sums_at + line * job.positions * p->sum_step;
            winograd_multiply(&job, &split, vectors);
        }
    }
}

VEC_END
