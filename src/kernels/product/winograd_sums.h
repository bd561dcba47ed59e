// The products of Winograd's convolution, one for each position, and the weights that they take.
//
// Large filters stay in the direct convolution's packed form and are expanded piece by piece in
// cache: that costs less than reading four to seven times the bytes from memory.
#pragma once

#include "kernels/kernel.h"
#include "kernels/product/tile.h"
#include "kernels/product/winograd_transforms.h"

VEC_BEGIN

// What differs from panel to panel.
typedef struct WinogradPanel {
    int32_t column, columns, width;
    ptrdiff_t tap_step;   // in the packed form
    ptrdiff_t plane_step; // likewise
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
    ptrdiff_t taps = p->square ? WINOGRAD_TAPS * WINOGRAD_TAPS : WINOGRAD_TAPS;
    ptrdiff_t before = (ptrdiff_t)panel.column * p->planes * p->shape.channels;
    panel.columns = least_of(p->panel_width, p->columns - panel.column);
    panel.width = parts_in(panel.columns, VEC_LANES) * VEC_LANES;
    panel.tap_step = (ptrdiff_t)p->shape.channels * panel.width;
    panel.plane_step = taps * panel.tap_step;
    panel.packed_at = before * taps;
    panel.expanded_at = before * winograd_lines(p) * winograd_span(p);
    return panel;
}

VEC_INLINE void winograd_expand_as(int outputs, bool square, int line, const float *taps,
                                   ptrdiff_t tap_step, ptrdiff_t count, float *to, ptrdiff_t step) {
    Vec g[WINOGRAD_TAPS];
    if (line == 0 || line == outputs + 1) {
        taps += square && line > 0 ? 2 * WINOGRAD_TAPS * tap_step : 0;
        for (ptrdiff_t at = 0; at < count; at += VEC_LANES) {
            VEC_UNROLL
            for (int j = 0; j < WINOGRAD_TAPS; j++) {
                g[j] = vec_load(taps + j * tap_step + at);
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
            const float *tap = taps + j * tap_step + at;
            Vec even = vec_fma(third, vec_load(tap + 2 * WINOGRAD_TAPS * tap_step), vec_load(tap));
            g[j] = vec_fma(second, vec_load(tap + WINOGRAD_TAPS * tap_step), even);
        }
        winograd_taps(outputs, g, to + at, step);
    }
}

// Expands `count` floats of each tap of a plane, `tap_step` apart, to one line of positions.
static void winograd_expand_line(const WinogradParams *p, int line, const float *taps,
                                 ptrdiff_t tap_step, ptrdiff_t count, float *to, ptrdiff_t step) {
    if (p->outputs == 4) {
        winograd_expand_as(4, p->square, line, taps, tap_step, count, to, step);
    } else {
        winograd_expand_as(6, p->square, line, taps, tap_step, count, to, step);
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
static void winograd_sum(const WinogradParams *p, const KernelCall *call,
                         const WinogradPanel *panel, int32_t count) {
    float *scratch = call->scratch;
    const int32_t channels = p->shape.channels;
    const int32_t vectors = panel->width / VEC_LANES;
    const RowSplit split = tile_split_rows(count, vectors);
    const float *packed = (const float *)call->buffers[BUFFER_WEIGHTS] + panel->packed_at;
    WinogradJob job = {
        .input_stride = (ptrdiff_t)p->planes * p->padded_channels,
        .input_step = p->input_step,
        .sum_step = p->sum_step,
        .ahead = {(uintptr_t)scratch, 0},
    };
    if (p->expanded) {
        const float *expanded =
            (const float *)call->buffers[WINOGRAD_BUFFER_EXPANDED] + panel->expanded_at;
        job.sums = scratch + p->sums_at;
        job.weight_step = p->planes * panel->tap_step;
        job.positions = winograd_lines(p) * winograd_span(p);
        job.depth = channels;
        for (int32_t plane = 0; plane < p->planes; plane++, job.adds = true) {
            job.inputs = scratch + (ptrdiff_t)plane * p->padded_channels;
            job.weights = expanded + plane * panel->tap_step;
            winograd_multiply(&job, &split, vectors);
        }
        return;
    }
    // Meanwhile the next panel arrives: a row of each tap while the tiles pass a row of each
    // position.
    int32_t passes =
        parts_in(count, split.height) * winograd_lines(p) * winograd_span(p) / (p->square ? 9 : 3);
    job.ahead = (Lookahead){(uintptr_t)(packed + p->planes * panel->plane_step),
                            (uintptr_t)parts_in(panel->width * (int32_t)sizeof(float), passes)};
    job.weights = scratch + p->weights_at;
    job.weight_step = p->weight_step;
    job.positions = winograd_span(p);
    for (int32_t plane = 0; plane < p->planes; plane++, packed += panel->plane_step) {
        for (int32_t c = 0; c < channels; c += job.depth, job.adds = true) {
            job.depth = least_of(p->channel_block, channels - c);
            for (ptrdiff_t line = 0; line < winograd_lines(p); line++) {
                winograd_expand_line(p, (int)line, packed + (ptrdiff_t)c * panel->width,
                                     panel->tap_step, (ptrdiff_t)job.depth * panel->width,
                                     scratch + p->weights_at, p->weight_step);
                job.inputs = scratch + line * winograd_span(p) * p->input_step +
                             (ptrdiff_t)plane * p->padded_channels + c;
                job.sums = scratch + p->sums_at + line * winograd_span(p) * p->sum_step;
                winograd_multiply(&job, &split, vectors);
            }
        }
    }
}

VEC_END
