// Convolutions with three taps and stride 1, by Winograd's F(4,3) along one axis or two.
//
// A block of tiles is transformed; then, panel by panel, each position is one product, and the sums
// are transformed back. Large filters stay in the direct convolution's packed form and are expanded
// piece by piece in cache: that costs less than reading four times the bytes from memory.
#include "kernels/kernel.h"
#include "kernels/product/epilogue.h"
#include "kernels/product/tile.h"
#include "kernels/product/winograd_transforms.h"

VEC_BEGIN

// Where a tile's first output lies.
typedef struct WinogradTile {
    int32_t image, at[3];
} WinogradTile;

VEC_INLINE WinogradTile winograd_locate(const WinogradParams *p, int32_t index) {
    WinogradTile tile;
    for (int axis = 2; axis >= 0; axis--) {
        int32_t at = index % p->tiles[axis];
        index /= p->tiles[axis];
        if (axis >= 2 - p->square) {
            // A dilated window sees interleaved grids, each with tiles of its own.
            int32_t grid = at % p->shape.axes[axis].dilation;
            at = (at - grid) * WINOGRAD_OUTPUTS + grid;
        }
        tile.at[axis] = at;
    }
    tile.image = index;
    return tile;
}

// Bit i tells whether first + i * dilation is from 0 to `size`.
VEC_INLINE unsigned winograd_inside(ptrdiff_t first, ptrdiff_t dilation, ptrdiff_t size,
                                    int count) {
    if (first >= 0 && first + (count - 1) * dilation < size) {
        return (1u << count) - 1;
    }
    unsigned inside = 0;
    for (int i = 0; i < count; i++) {
        inside |= (unsigned)((size_t)(first + i * dilation) < (size_t)size) << i;
    }
    return inside;
}

// The pixels that a tile reads or writes in one plane. `first` may lie outside the image.
typedef struct WinogradPatch {
    ptrdiff_t first, down, across;
    unsigned lines, columns; // those inside the image
} WinogradPatch;

VEC_INLINE WinogradPatch winograd_source(const WinogradParams *p, const WinogradTile *tile,
                                         int32_t plane) {
    const ConvAxis *depth = &p->shape.axes[0];
    const ConvAxis *height = &p->shape.axes[1];
    const ConvAxis *width = &p->shape.axes[2];
    ptrdiff_t z = tile->at[0] * depth->stride - depth->pad;
    ptrdiff_t y = tile->at[1] * height->stride - height->pad;
    ptrdiff_t x = tile->at[2] - width->pad;
    if (plane > 0) {
        z += (p->square ? plane : plane / height->taps) * depth->dilation;
        y += (p->square ? 0 : plane % height->taps) * height->dilation;
    }
    unsigned lines =
        winograd_inside(y, height->dilation, height->input, p->square ? WINOGRAD_SPAN : 1);
    return (WinogradPatch){
        (((ptrdiff_t)tile->image * depth->input + z) * height->input + y) * width->input + x,
        (ptrdiff_t)height->dilation * width->input, width->dilation,
        z >= 0 && z < depth->input ? lines : 0,
        winograd_inside(x, width->dilation, width->input, WINOGRAD_SPAN)};
}

VEC_INLINE WinogradPatch winograd_target(const WinogradParams *p, const WinogradTile *tile) {
    const ConvAxis *height = &p->shape.axes[1];
    const ConvAxis *width = &p->shape.axes[2];
    ptrdiff_t slice = (ptrdiff_t)tile->image * p->shape.axes[0].output + tile->at[0];
    return (WinogradPatch){
        (slice * height->output + tile->at[1]) * width->output + tile->at[2],
        (ptrdiff_t)height->dilation * width->output, width->dilation,
        winograd_inside(tile->at[1], height->dilation, height->output,
                        p->square ? WINOGRAD_OUTPUTS : 1),
        winograd_inside(tile->at[2], width->dilation, width->output, WINOGRAD_OUTPUTS)};
}

// ---- Inputs ----

// One vector of channels of a patch. It is `whole` if it has no padding and `count` fills a vector.
VEC_INLINE void winograd_read(bool square, bool whole, const float *x, const WinogradPatch *patch,
                              ptrdiff_t count, float *to, ptrdiff_t step) {
    Vec half[WINOGRAD_SPAN][WINOGRAD_SPAN];
    Vec d[WINOGRAD_SPAN];
    ptrdiff_t line = patch->first;
    const int lines = square ? WINOGRAD_SPAN : 1;
    VEC_ROLLED
    for (int i = 0; i < lines; i++, line += patch->down) {
        unsigned present = patch->lines >> i & 1 ? patch->columns : 0;
        VEC_UNROLL
        for (int j = 0; j < WINOGRAD_SPAN; j++) {
            ptrdiff_t at = line + j * patch->across;
            d[j] = whole              ? vec_load(x + at)
                   : present >> j & 1 ? vec_load_up_to(x + at, count)
                                      : vec_zero();
        }
        winograd_inputs(d, square ? (float *)&half[0][i] : to,
                        square ? WINOGRAD_SPAN * VEC_LANES : step);
    }
    const int columns = square ? WINOGRAD_SPAN : 0;
    VEC_ROLLED
    for (int j = 0; j < columns; j++, to += step) {
        winograd_inputs(half[j], to, WINOGRAD_SPAN * step);
    }
}

VEC_INLINE void winograd_read_tile(bool square, const WinogradParams *p, const float *x,
                                   const WinogradTile *tile, float *to) {
    const unsigned all = (1u << WINOGRAD_SPAN) - 1;
    const ptrdiff_t channels = p->shape.channels;
    for (int32_t plane = 0; plane < p->planes; plane++, to += p->padded_channels) {
        WinogradPatch patch = winograd_source(p, tile, plane);
        patch.first *= p->shape.pixel_stride;
        patch.down *= p->shape.pixel_stride;
        patch.across *= p->shape.pixel_stride;
        ptrdiff_t c = 0;
        if (patch.columns == all && patch.lines == (square ? all : 1)) {
            for (; c + VEC_LANES <= channels; c += VEC_LANES) {
                winograd_read(square, true, x + c, &patch, VEC_LANES, to + c, p->input_step);
            }
        }
        for (; c < channels; c += VEC_LANES) {
            winograd_read(square, false, x + c, &patch, channels - c, to + c, p->input_step);
        }
    }
}

// ---- Weights ----

// Expands `count` floats of each tap of a plane, `tap_step` apart, to one line of six positions.
static void winograd_expand_line(bool square, int line, const float *taps, ptrdiff_t tap_step,
                                 ptrdiff_t count, float *to, ptrdiff_t step) {
    Vec g[WINOGRAD_TAPS];
    if (line == 0 || line == WINOGRAD_SPAN - 1) {
        taps += square && line > 0 ? 2 * WINOGRAD_TAPS * tap_step : 0;
        for (ptrdiff_t at = 0; at < count; at += VEC_LANES) {
            VEC_UNROLL
            for (int j = 0; j < WINOGRAD_TAPS; j++) {
                g[j] = vec_load(taps + j * tap_step + at);
            }
            winograd_taps(g, to + at, step);
        }
        return;
    }
    const float second = winograd_tap_factors[line - 1][0];
    const float third = winograd_tap_factors[line - 1][1];
    for (ptrdiff_t at = 0; at < count; at += VEC_LANES) {
        VEC_UNROLL
        for (int j = 0; j < WINOGRAD_TAPS; j++) {
            const float *tap = taps + j * tap_step + at;
            Vec even =
                winograd_add(vec_load(tap), third, vec_load(tap + 2 * WINOGRAD_TAPS * tap_step));
            g[j] = winograd_add(even, second, vec_load(tap + WINOGRAD_TAPS * tap_step));
        }
        winograd_taps(g, to + at, step);
    }
}

// What differs from panel to panel.
typedef struct WinogradPanel {
    int32_t column, columns, width;
    ptrdiff_t tap_step;   // in the packed form
    ptrdiff_t plane_step; // likewise
    ptrdiff_t packed_at, expanded_at;
} WinogradPanel;

VEC_INLINE int winograd_lines(const WinogradParams *p) {
    return p->square ? WINOGRAD_SPAN : 1;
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
    panel.expanded_at = before * winograd_lines(p) * WINOGRAD_SPAN;
    return panel;
}

DEFINE_KERNEL(winograd_expand) {
    const WinogradParams *p = call->params;
    for (uint32_t task = call->begin; task < call->end; task++) {
        WinogradPanel panel = winograd_panel(p, task);
        const float *packed = (const float *)call->buffers[0] + panel.packed_at;
        float *expanded = (float *)call->buffers[1] + panel.expanded_at;
        ptrdiff_t step = p->planes * panel.tap_step;
        for (int32_t plane = 0; plane < p->planes; plane++) {
            for (int line = 0; line < winograd_lines(p); line++) {
                winograd_expand_line(
                    p->square, line, packed + plane * panel.plane_step, panel.tap_step,
                    panel.tap_step, expanded + line * WINOGRAD_SPAN * step + plane * panel.tap_step,
                    step);
            }
        }
    }
    return KERNEL_OK;
}

// ---- Products ----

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
        job.positions = winograd_lines(p) * WINOGRAD_SPAN;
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
    int32_t passes = parts_in(count, split.height) * (p->square ? 4 : 2);
    job.ahead = (Lookahead){(uintptr_t)(packed + p->planes * panel->plane_step),
                            (uintptr_t)parts_in(panel->width * (int32_t)sizeof(float), passes)};
    job.weights = scratch + p->weights_at;
    job.weight_step = p->weight_step;
    job.positions = WINOGRAD_SPAN;
    for (int32_t plane = 0; plane < p->planes; plane++, packed += panel->plane_step) {
        for (int32_t c = 0; c < channels; c += job.depth, job.adds = true) {
            job.depth = least_of(p->channel_block, channels - c);
            for (ptrdiff_t line = 0; line < winograd_lines(p); line++) {
                winograd_expand_line(p->square, (int)line, packed + (ptrdiff_t)c * panel->width,
                                     panel->tap_step, (ptrdiff_t)job.depth * panel->width,
                                     scratch + p->weights_at, p->weight_step);
                job.inputs = scratch + line * WINOGRAD_SPAN * p->input_step +
                             (ptrdiff_t)plane * p->padded_channels + c;
                job.sums = scratch + p->sums_at + line * WINOGRAD_SPAN * p->sum_step;
                winograd_multiply(&job, &split, vectors);
            }
        }
    }
}

// ---- Outputs ----

// One vector of columns of a tile.
typedef struct WinogradOutput {
    Vec bias;
    const Epilogue *epilogue;
    const float *residual;
    float *result;
    ptrdiff_t count;
} WinogradOutput;

VEC_INLINE void winograd_store(const WinogradOutput *out, ptrdiff_t pixel, Vec sum) {
    const Epilogue *epilogue = out->epilogue;
    epilogue_store(epilogue, out->result + pixel * epilogue->result_stride, sum + out->bias,
                   out->residual ? out->residual + pixel * epilogue->residual_stride : NULL,
                   out->count);
}

// Returns whether all outputs were finite. It is `whole` as in winograd_read().
VEC_INLINE bool winograd_write(bool square, bool whole, const float *sums, ptrdiff_t step,
                               const WinogradPatch *patch, const WinogradOutput *out) {
    Vec half[WINOGRAD_OUTPUTS][WINOGRAD_SPAN];
    Vec y[WINOGRAD_OUTPUTS];
    const int columns = square ? WINOGRAD_SPAN : 0;
    VEC_ROLLED
    for (int j = 0; j < columns; j++) {
        winograd_outputs(sums + j * step, WINOGRAD_SPAN * step, y);
        VEC_UNROLL
        for (int i = 0; i < WINOGRAD_OUTPUTS; i++) {
            half[i][j] = y[i];
        }
    }
    const Epilogue epilogue = *out->epilogue;
    const WinogradOutput own = {out->bias, &epilogue, out->residual, out->result,
                                whole ? VEC_LANES : out->count};
    Vec total = vec_zero();
    ptrdiff_t line = patch->first;
    const int lines = square ? WINOGRAD_OUTPUTS : 1;
    VEC_ROLLED
    for (int i = 0; i < lines; i++, line += patch->down) {
        winograd_outputs(square ? (const float *)half[i] : sums, square ? VEC_LANES : step, y);
        total += (y[0] + y[1]) + (y[2] + y[3]);
        unsigned present = patch->lines >> i & 1 ? patch->columns : 0;
        VEC_UNROLL
        for (int j = 0; j < WINOGRAD_OUTPUTS; j++) {
            if (whole || present >> j & 1) {
                winograd_store(&own, line + j * patch->across, y[j]);
            }
        }
    }
    return !vec_any(vec_is_nan(total * 0.0f));
}

// The transforms spread an infinity or a NaN over the tile, so such a tile is summed directly.
static void winograd_redo(const WinogradParams *p, const float *x, const float *weights,
                          const WinogradPanel *panel, const WinogradTile *tile,
                          const WinogradOutput *out) {
    const WinogradPatch target = winograd_target(p, tile);
    Vec sums[WINOGRAD_OUTPUTS * WINOGRAD_OUTPUTS] = {{0}};
    const int outputs = WINOGRAD_OUTPUTS * (p->square ? WINOGRAD_OUTPUTS : 1);
    const int taps = WINOGRAD_TAPS * (p->square ? WINOGRAD_TAPS : 1);
    for (int32_t plane = 0; plane < p->planes; plane++) {
        const WinogradPatch source = winograd_source(p, tile, plane);
        for (int tap = 0; tap < taps; tap++, weights += panel->tap_step) {
            for (int at = 0; at < outputs; at++) {
                int i = at / WINOGRAD_OUTPUTS + tap / WINOGRAD_TAPS;
                int j = at % WINOGRAD_OUTPUTS + tap % WINOGRAD_TAPS;
                if (!(source.lines >> i & source.columns >> j & 1)) {
                    continue;
                }
                const float *pixel = x + (source.first + i * source.down + j * source.across) *
                                             p->shape.pixel_stride;
                for (ptrdiff_t c = 0; c < p->shape.channels; c++) {
                    sums[at] = vec_fma(vec_splat(pixel[c]), vec_load(weights + c * panel->width),
                                       sums[at]);
                }
            }
        }
    }
    for (int at = 0; at < outputs; at++) {
        int i = at / WINOGRAD_OUTPUTS;
        int j = at % WINOGRAD_OUTPUTS;
        if (target.lines >> i & target.columns >> j & 1) {
            winograd_store(out, target.first + i * target.down + j * target.across, sums[at]);
        }
    }
}

VEC_INLINE void winograd_write_tile(bool square, const WinogradParams *p, void *const *buffers,
                                    const WinogradPanel *panel, const WinogradTile *tile,
                                    const WinogradPatch *patch, const float *sums) {
    const unsigned all = (1u << WINOGRAD_OUTPUTS) - 1;
    const bool inside = patch->columns == all && patch->lines == (square ? all : 1);
    const float *residual = buffers[BUFFER_RESIDUAL];
    float *result = (float *)buffers[BUFFER_RESULT] + panel->column;
    for (int32_t j = 0; j < panel->columns; j += VEC_LANES) {
        int32_t count = panel->columns - j;
        WinogradOutput out = {
            epilogue_bias(&p->epilogue, buffers[BUFFER_BIAS], panel->column + j, count),
            &p->epilogue, residual ? residual + panel->column + j : NULL, result + j, count};
        bool finite = inside && count >= VEC_LANES
                          ? winograd_write(square, true, sums + j, p->sum_step, patch, &out)
                          : winograd_write(square, false, sums + j, p->sum_step, patch, &out);
        if (!finite) {
            const float *packed = buffers[BUFFER_WEIGHTS];
            winograd_redo(p, buffers[BUFFER_X], packed + panel->packed_at + j, panel, tile, &out);
        }
    }
    const ptrdiff_t stride = p->epilogue.result_stride;
    for (int i = 0; p->epilogue.activation && patch->columns && patch->lines >> i & 1; i++) {
        epilogue_activate(&p->epilogue, result + (patch->first + i * patch->down) * stride,
                          __builtin_popcount(patch->columns), patch->across * stride,
                          panel->columns);
    }
}

VEC_INLINE void winograd_block(bool square, const KernelCall *call, int32_t block, uint32_t first,
                               uint32_t end) {
    const WinogradParams *p = call->params;
    float *scratch = call->scratch;
    const int32_t count = least_of(p->block, p->tile_count - block * p->block);
    WinogradTile tiles[WINOGRAD_MAX_BLOCK];
    WinogradPatch targets[WINOGRAD_MAX_BLOCK];
    for (int32_t i = 0; i < count; i++) {
        tiles[i] = winograd_locate(p, block * p->block + i);
        targets[i] = winograd_target(p, &tiles[i]);
        winograd_read_tile(square, p, call->buffers[BUFFER_X], &tiles[i],
                           scratch + (ptrdiff_t)i * p->planes * p->padded_channels);
    }
    for (uint32_t index = first; index < end; index++) {
        WinogradPanel panel = winograd_panel(p, index);
        winograd_sum(p, call, &panel, count);
        for (int32_t i = 0; i < count; i++) {
            winograd_write_tile(square, p, call->buffers, &panel, &tiles[i], &targets[i],
                                scratch + p->sums_at + i * panel.width);
        }
    }
}

DEFINE_KERNEL(winograd) {
    const WinogradParams *p = call->params;
    const uint32_t panels = (uint32_t)parts_in(p->columns, p->panel_width);
    for (uint32_t task = call->begin, count; task < call->end; task += count) {
        uint32_t first = task % panels;
        count = panels - first < call->end - task ? panels - first : call->end - task;
        if (p->square) {
            winograd_block(true, call, (int32_t)(task / panels), first, first + count);
        } else {
            winograd_block(false, call, (int32_t)(task / panels), first, first + count);
        }
    }
    return KERNEL_OK;
}

VEC_END
