// Integer convolutions and products. See IntegerConvParams.
#include "kernels/integer/stage.h"
#include "kernels/integer/tile.h"

VEC_BEGIN

// So many words of int16 inputs cannot overflow a 32-bit sum.
enum { CONV_SAFE_WORDS = 255 };

// Where each pixel's window begins in the staged block, and each word in the window. It may write a
// vector more of those.
static void conv_places(const IntegerConvParams *p, const ConvBlock *block, int32_t *rows,
                        int32_t *places) {
    int32_t pixel_bytes = (int32_t)conv_pixel_bytes(p);
    int32_t row_bytes = (int32_t)integer_span(&p->x, block->columns) * pixel_bytes;
    for (int32_t y = 0; y < block->rows; y++) {
        for (int32_t x = 0; x < block->columns; x++) {
            *rows++ = y * p->y.stride * row_bytes + x * p->x.stride * pixel_bytes;
        }
    }
    for (int32_t y = 0; y < p->y.taps; y++) {
        for (int32_t x = 0; x * p->y.taps < p->segments; x++) {
            int32_t start = y * p->y.dilation * row_bytes + x * p->x.dilation * pixel_bytes;
            for (int32_t word = 0; word < p->words; word += VEC_LANES) {
                vec_int_store(places + word, start + 4 * (word + vec_iota()));
            }
            places += p->words;
        }
    }
}

static void conv_long_panel(const TileWork *whole, WeightForm form, int vectors, int64_t *longs) {
    int32_t count = integer_max(whole->row_count * TILE_PANEL, vectors * VEC_LANES);
    memset(longs, 0, sizeof *longs * (size_t)count);
    TileWork work = *whole;
    for (int32_t word = 0; word < whole->words; word += CONV_SAFE_WORDS) {
        work.places = whole->places + word;
        work.weights = whole->weights + word * tile_word_bytes(form);
        work.words = integer_min(CONV_SAFE_WORDS, whole->words - word);
        tile_panel(&work, form, vectors);
        for (int32_t i = 0; i < count; i++) {
            longs[i] += work.sums[i];
        }
    }
}

typedef struct ConvScratch {
    int32_t *sums, *excess, *rows, *places;
    int64_t *longs;
    char *staged;
} ConvScratch;

static void conv_chunk(const IntegerConvParams *p, void *const *buffers, const ConvBlock *block,
                       const ConvScratch *scratch, int32_t first, int32_t pixels) {
    static const int32_t zeros[VEC_LANES] = {0};
    ptrdiff_t vector_bytes = (ptrdiff_t)p->segments * p->words * tile_word_bytes(p->form);
    ptrdiff_t vectors = (p->filters + VEC_LANES - 1) / VEC_LANES;
    const char *weights = (const char *)buffers[CONV_WEIGHTS] +
                          (ptrdiff_t)block->image * p->image_weights +
                          block->group * (vectors + p->has_zero_vector) * vector_bytes;
    const int32_t *channels = (const int32_t *)buffers[CONV_CHANNELS] +
                              (ptrdiff_t)block->image * (p->image_channels / 4) +
                              block->group * vectors * VEC_LANES;
    TileWork work = {scratch->staged,
                     scratch->rows + first,
                     scratch->places,
                     pixels,
                     p->segments * p->words,
                     weights + vectors * vector_bytes,
                     vector_bytes,
                     zeros,
                     NULL,
                     scratch->excess};
    if (p->has_zero_vector) {
        tile_panel(&work, p->form, 1);
        work.excess = scratch->excess;
    }
    work.sums = scratch->sums;
    ptrdiff_t group_start = (ptrdiff_t)block->group * p->filters;
    Sums sums = {scratch->sums, p->long_sums ? scratch->longs : NULL, TILE_PANEL, pixels,
                 .pixel = block->pixel + first};
    finish_prefetch(&p->finish, buffers, sums.pixel, pixels, block->filters);
    for (int32_t filter = block->filter, end = filter + block->filters; filter < end;
         filter += sums.filters) {
        int width = tile_width(pixels, end - filter);
        work.weights = weights + filter / VEC_LANES * vector_bytes;
        work.start = channels + filter;
        if (p->long_sums) {
            conv_long_panel(&work, p->form, width, scratch->longs);
        } else {
            tile_panel(&work, p->form, width);
        }
        sums.filters = integer_min(width * VEC_LANES, end - filter);
        sums.filter = group_start + filter;
        sums.channels = channels + filter;
        finish_sums(&p->finish, buffers, &sums);
    }
    finish_results(&p->finish, buffers, sums.pixel, pixels, group_start + block->filter,
                   block->filters);
}

DEFINE_KERNEL(integer_conv) {
    enum { SUMS = (INTEGER_CHUNK + INTEGER_TILE_ROWS + 3) * TILE_PANEL };
    const IntegerConvParams *p = call->params;
    ConvScratch scratch = {.staged = call->scratch};
    scratch.sums = (int32_t *)(scratch.staged + p->staged_bytes);
    scratch.excess = scratch.sums + SUMS;
    scratch.longs = (int64_t *)scratch.excess;
    scratch.rows = scratch.excess + 2 * SUMS;
    scratch.places = scratch.rows + (ptrdiff_t)p->block_rows * p->block_columns;
    ConvBlock last = {0};
    for (uint32_t task = call->begin; task < call->end; task++) {
        ConvBlock block = conv_block(p, call->buffers, task);
        if (block.filter == 0 || task == call->begin) {
            conv_stage(p, call->buffers[CONV_INPUT], &block, scratch.staged);
        }
        if (block.rows != last.rows || block.columns != last.columns) {
            conv_places(p, &block, scratch.rows, scratch.places);
        }
        last = block;
        for (int32_t first = 0, left = block.rows * block.columns; left > 0;) {
            int32_t pixels = left < INTEGER_CHUNK + INTEGER_TILE_ROWS ? left : INTEGER_CHUNK;
            conv_chunk(p, call->buffers, &block, &scratch, first, pixels);
            first += pixels;
            left -= pixels;
        }
    }
    return KERNEL_OK;
}

DEFINE_KERNEL(integer_pack) {
    const IntegerPackParams *p = call->params;
    ptrdiff_t group = p->form == WEIGHTS_QUADS ? 4 : 2;
    uint32_t vectors = (uint32_t)(p->filters + VEC_LANES - 1) / VEC_LANES;
    ptrdiff_t vector_bytes = p->words * group * VEC_LANES;
    const ptrdiff_t depth = p->depth;
    const ptrdiff_t step = p->depth_stride;
    for (uint32_t task = call->begin; task < call->end; task++) {
        ptrdiff_t image = task / vectors;
        ptrdiff_t first = (ptrdiff_t)(task % vectors) * VEC_LANES;
        int8_t *all = (int8_t *)call->buffers[1] + image * p->image_weights;
        int8_t *out = all + task % vectors * vector_bytes;
        int32_t *channels = (int32_t *)call->buffers[2] + image * (p->image_channels / 4) + first;
        memset(out, 0, (size_t)vector_bytes);
        for (ptrdiff_t lane = 0; lane < VEC_LANES; lane++) {
            uint32_t sum = 0;
            for (ptrdiff_t k = 0; first + lane < p->filters && k < depth; k++) {
                int8_t weight =
                    ((const int8_t *)
                         call->buffers[0])[image * p->image_stride +
                                           (first + lane) * p->filter_stride + k * step];
                out[(k & -group) * VEC_LANES + lane * group + (k & (group - 1))] = weight;
                sum += (uint32_t)(weight - p->weight_zero);
            }
            channels[lane] = (int32_t)(sum * (uint32_t)-p->input_zero);
            channels[CHANNEL_MULTIPLIER * p->channel_stride + lane] = p->multiplier.value;
            channels[CHANNEL_SHIFT * p->channel_stride + lane] = p->multiplier.shift;
        }
        for (ptrdiff_t i = 0; first == 0 && i < vector_bytes; i++) {
            ptrdiff_t k = (i / VEC_LANES & -group) + (i & (group - 1));
            all[vectors * vector_bytes + i] = (int8_t)(k < depth ? p->weight_zero : 0);
        }
    }
    return KERNEL_OK;
}

VEC_END
