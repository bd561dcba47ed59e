// Integer 3 by 3 convolutions by Winograd's F(2, 3): 16 products for 4 results, in place of 36.
// It is exact. Transformed inputs and weights fit int16, with the weights four times too large.
#include "kernels/integer/stage.h"
#include "kernels/integer/tile.h"

VEC_BEGIN

typedef int16_t WinogradShorts __attribute__((vector_size(IVEC_BYTES)));

// A block of 2 by 2 tiles. Each array has one plane for each of the 16 points.
typedef struct IntegerWinograd {
    int32_t rows, columns; // of tiles
    ptrdiff_t tile_bytes;  // of one tile's channels
    char *inputs;
    int32_t *products, *sums;
} IntegerWinograd;

VEC_INLINE void winograd_shorts_in(WinogradShorts *d, ptrdiff_t step) {
    WinogradShorts second = d[step];
    WinogradShorts third = d[2 * step];
    d[0] -= third;
    d[step] = second + third;
    d[2 * step] = third - second;
    d[3 * step] = second - d[3 * step];
}

static void integer_winograd_inputs(const IntegerWinograd *w, const char *staged,
                                    ptrdiff_t pixel_bytes) {
    const ptrdiff_t row_bytes = (2 * w->columns + 2) * pixel_bytes;
    const ptrdiff_t tile_bytes = w->tile_bytes;
    const ptrdiff_t plane = w->rows * w->columns * tile_bytes;
    char *out = w->inputs;
    for (ptrdiff_t y = 0; y < w->rows; y++) {
        for (ptrdiff_t x = 0; x < w->columns; x++, out += tile_bytes) {
            const char *corner = staged + 2 * (y * row_bytes + x * pixel_bytes);
            for (ptrdiff_t c = 0; c < tile_bytes; c += IVEC_BYTES) {
                WinogradShorts d[16];
                VEC_UNROLL
                for (int i = 0; i < 4; i++) {
                    VEC_UNROLL
                    for (int k = 0; k < 4; k++) {
                        d[4 * i + k] =
                            (WinogradShorts)ivec_load(corner + c + i * row_bytes + k * pixel_bytes);
                    }
                    winograd_shorts_in(d + 4 * i, 1);
                }
                VEC_UNROLL
                for (int k = 0; k < 4; k++) {
                    winograd_shorts_in(d + k, 4);
                    VEC_UNROLL
                    for (int i = 0; i < 4; i++) {
                        ivec_store(out + c + (4 * i + k) * plane, (VecInt)d[4 * i + k]);
                    }
                }
            }
        }
    }
}

// Leaves two values in the first two places.
VEC_INLINE void winograd_ints_out(VecUint *m, ptrdiff_t step) {
    m[0] += m[step] + m[2 * step];
    m[step] -= m[2 * step] + m[3 * step];
}

static void integer_winograd_sums(const IntegerWinograd *w, int vectors, const int32_t *starts) {
    const ptrdiff_t columns = w->columns;
    const ptrdiff_t plane = w->rows * columns * TILE_PANEL;
    const ptrdiff_t line = 2 * columns * TILE_PANEL;
    for (ptrdiff_t lane = 0; lane < vectors * VEC_LANES; lane += VEC_LANES) {
        VecInt start = vec_int_load(starts + lane);
        const int32_t *from = w->products + lane;
        for (ptrdiff_t y = 0; y < w->rows; y++) {
            int32_t *out = w->sums + 2 * y * line + lane;
            for (ptrdiff_t x = 0; x < columns; x++, from += TILE_PANEL, out += 2 * TILE_PANEL) {
                VecUint m[16];
                VEC_UNROLL
                for (int i = 0; i < 4; i++) {
                    VEC_UNROLL
                    for (int k = 0; k < 4; k++) {
                        m[4 * i + k] = (VecUint)vec_int_load(from + (4 * i + k) * plane);
                    }
                    winograd_ints_out(m + 4 * i, 1);
                }
                VEC_UNROLL
                for (int k = 0; k < 2; k++) {
                    winograd_ints_out(m + k, 4);
                    vec_int_store(out + k * TILE_PANEL, ivec_add((VecInt)m[k] >> 2, start));
                    vec_int_store(out + line + k * TILE_PANEL,
                                  ivec_add((VecInt)m[4 + k] >> 2, start));
                }
            }
        }
    }
}

// Rows are consecutive pixels only where they are whole, and fill their tiles.
VEC_INLINE int32_t winograd_rows_together(const IntegerConvParams *p, const ConvBlock *block) {
    return block->columns == p->x.output && block->columns % 2 == 0 ? block->rows : 1;
}

static void integer_winograd_panel(const IntegerConvParams *p, void *const *buffers,
                                   const ConvBlock *block, const IntegerWinograd *w, TileWork *work,
                                   int32_t filter, int vectors) {
    const char *weights =
        (const char *)buffers[CONV_WEIGHTS] + filter / VEC_LANES * work->vector_bytes;
    for (ptrdiff_t point = 0; point < 16; point++) {
        work->staged = w->inputs + point * work->row_count * w->tile_bytes;
        work->weights = weights + point * p->words * IVEC_BYTES;
        work->sums = w->products + point * work->row_count * TILE_PANEL;
        tile_panel(work, WEIGHTS_WIDE_PAIRS, vectors);
    }
    int32_t together = winograd_rows_together(p, block);
    Sums sums = {.stride = TILE_PANEL,
                 .pixels = together * block->columns,
                 .filters =
                     integer_min(vectors * VEC_LANES, block->filter + block->filters - filter),
                 .filter = filter,
                 .channels = (const int32_t *)buffers[CONV_CHANNELS] + filter};
    integer_winograd_sums(w, vectors, sums.channels);
    for (ptrdiff_t row = 0; row < block->rows; row += together) {
        sums.at = w->sums + row * 2 * w->columns * TILE_PANEL;
        sums.pixel = block->pixel + row * p->x.output;
        finish_sums(&p->finish, buffers, &sums);
    }
}

DEFINE_KERNEL(integer_winograd) {
    static const int32_t zeros[TILE_PANEL] = {0};
    const IntegerConvParams *p = call->params;
    const ptrdiff_t most = (ptrdiff_t)((p->block_rows + 1) / 2) * ((p->block_columns + 1) / 2);
    IntegerWinograd w = {.tile_bytes = (4 * p->words + IVEC_BYTES - 1) / IVEC_BYTES * IVEC_BYTES,
                         .inputs = (char *)call->scratch + p->staged_bytes};
    w.products = (int32_t *)(w.inputs + 16 * most * w.tile_bytes);
    w.sums = w.products + 16 * most * TILE_PANEL;
    int32_t *rows = w.sums + (4 * most + 3) * TILE_PANEL;
    int32_t *places = rows + most;
    for (int32_t i = 0; i < most; i++) {
        rows[i] = i * (int32_t)w.tile_bytes;
    }
    for (int32_t i = 0; i < p->words; i++) {
        places[i] = 4 * i;
    }
    TileWork work = {.rows = rows,
                     .places = places,
                     .words = p->words,
                     .vector_bytes = (ptrdiff_t)16 * p->words * IVEC_BYTES,
                     .start = zeros};
    for (uint32_t task = call->begin; task < call->end; task++) {
        ConvBlock block = conv_block(p, call->buffers, task);
        w.rows = (block.rows + 1) / 2;
        w.columns = (block.columns + 1) / 2;
        work.row_count = w.rows * w.columns;
        if (block.filter == 0 || task == call->begin) {
            ConvBlock tiles = block;
            tiles.rows = 2 * w.rows;
            tiles.columns = 2 * w.columns;
            conv_stage(p, call->buffers[CONV_INPUT], &tiles, call->scratch);
            integer_winograd_inputs(&w, call->scratch, conv_pixel_bytes(p));
        }
        for (int32_t filter = block.filter, end = filter + block.filters, vectors; filter < end;
             filter += vectors * VEC_LANES) {
            vectors = tile_width(INTEGER_TILE_ROWS, end - filter);
            integer_winograd_panel(p, call->buffers, &block, &w, &work, filter, vectors);
        }
        int32_t together = winograd_rows_together(p, &block);
        for (ptrdiff_t row = 0; row < block.rows; row += together) {
            finish_results(&p->finish, call->buffers, block.pixel + row * p->x.output,
                           (ptrdiff_t)together * block.columns, block.filter, block.filters);
        }
    }
    return KERNEL_OK;
}

VEC_END
