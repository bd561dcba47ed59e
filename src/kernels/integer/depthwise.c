// Integer depthwise convolutions. Two neighbouring columns of a channel make one int16 pair, so a
// multiply-add does two taps. A window starts on either half of a pair, with weights for each case.
#include "kernels/integer/finish.h"

VEC_BEGIN

enum { DEPTHWISE_PANEL = 2 * VEC_LANES, DEPTHWISE_TOGETHER = 4 };

typedef struct DepthwiseBlock {
    const IntegerConvParams *p;
    ConvBlock block;
    int32_t height, pairs; // of the staged inputs, for each of two vectors of channels
    VecInt *staged;
    int32_t *sums;
    int32_t *places; // of each word in a window, for each phase
    int16_t padding[DEPTHWISE_PANEL];
} DepthwiseBlock;

// Stages `vectors` vectors of channels. Where `count` is below that many lanes, it reads no more.
VEC_INLINE void depthwise_stage_as(const DepthwiseBlock *d, IntegerType type, int vectors,
                                   const char *input, ptrdiff_t count) {
    const IntegerConvParams *p = d->p;
    const ptrdiff_t size = integer_size(type);
    const ptrdiff_t step = p->input_stride * size;
    const ptrdiff_t plane = (ptrdiff_t)d->height * d->pairs;
    const char *padding = (const char *)d->padding;
    const int32_t pairs = d->pairs;
    const int32_t width = p->x.input;
    int32_t top = d->block.row * p->y.stride - p->y.pad;
    int32_t left = d->block.column * p->x.stride - p->x.pad;
    int32_t first = fixed_clamp((1 - left) >> 1, 0, pairs);
    int32_t end = fixed_clamp(((int64_t)width - left) >> 1, first, pairs);
    for (int32_t row = 0; row < d->height; row++) {
        VecInt *to = d->staged + (ptrdiff_t)row * pairs;
        if (top + row < 0 || top + row >= p->y.input) {
            for (int32_t i = 0; i < pairs; i++) {
                to[i] = to[(vectors - 1) * plane + i] = ivec_zip(padding, padding, type);
            }
            continue;
        }
        const char *line =
            input + ((ptrdiff_t)d->block.image * p->y.input + top + row) * width * step;
        for (int32_t i = 0; i < pairs; i++) {
            if (i == first && count >= vectors * VEC_LANES) {
                for (; i < end; i++) {
                    const char *from = line + (left + 2 * i) * step;
                    VEC_UNROLL
                    for (int v = 0; v < vectors; v++) {
                        to[v * plane + i] = ivec_zip(from + v * VEC_LANES * size,
                                                     from + step + v * VEC_LANES * size, type);
                    }
                }
                if (i == pairs) {
                    break;
                }
            }
            int32_t x = left + 2 * i;
            const char *a = x >= 0 && x < width ? line + x * step : padding;
            const char *b = x + 1 >= 0 && x + 1 < width ? line + (x + 1) * step : padding;
            VecInt few[2];
            if (count < vectors * VEC_LANES) {
                few[0] = ivec_load_up_to(a, count * size);
                few[1] = ivec_load_up_to(b, count * size);
                a = (const char *)&few[0];
                b = (const char *)&few[1];
            }
            VEC_UNROLL
            for (int v = 0; v < vectors; v++) {
                to[v * plane + i] =
                    ivec_zip(a + v * VEC_LANES * size, b + v * VEC_LANES * size, type);
            }
        }
    }
}

static void depthwise_stage(const DepthwiseBlock *d, const char *input, int32_t channel) {
    IntegerType type = d->p->input_type;
    ptrdiff_t count = d->p->filters - channel;
    input += channel * integer_size(type);
    if (type == INTEGER_I8 && count >= DEPTHWISE_PANEL) {
        depthwise_stage_as(d, INTEGER_I8, 2, input, DEPTHWISE_PANEL);
    } else if (type == INTEGER_U8 && count >= DEPTHWISE_PANEL) {
        depthwise_stage_as(d, INTEGER_U8, 2, input, DEPTHWISE_PANEL);
    } else if (type == INTEGER_I8 && count == VEC_LANES) {
        depthwise_stage_as(d, INTEGER_I8, 1, input, VEC_LANES);
    } else if (count <= VEC_LANES) {
        depthwise_stage_as(d, type, 1, input, count);
    } else {
        depthwise_stage_as(d, type, 2, input, count);
    }
}

// Outputs of one phase: `count` in each of `rows` rows.
typedef struct DepthwiseRun {
    const VecInt *inputs, *weights;
    const int32_t *places;
    int32_t *sums;
    ptrdiff_t input_step, input_row, sum_step, sum_row;
    int32_t rows, count, words;
    const int32_t *start;
} DepthwiseRun;

// Three rows of two words, as in 3 by 3 taps: the weights stay in registers.
static void depthwise_six(const DepthwiseRun *shared) {
    const DepthwiseRun run = *shared;
    const ptrdiff_t line = run.places[2];
    VecInt start = vec_int_load(run.start);
    VecInt w[6];
    VEC_UNROLL
    for (int i = 0; i < 6; i++) {
        w[i] = run.weights[i];
    }
    for (ptrdiff_t row = 0; row < run.rows; row++) {
        const VecInt *at = run.inputs + row * run.input_row;
        int32_t *out = run.sums + row * run.sum_row;
        for (int32_t left = run.count; left > 0; left--) {
            VecInt sum = start;
            VEC_UNROLL
            for (int i = 0; i < 6; i++) {
                sum = ivec_dot_pairs(sum, at[i / 2 * line + i % 2], w[i]);
            }
            vec_int_store(out, sum);
            at += run.input_step;
            out += run.sum_step;
        }
    }
}

// The same at a stride of 1, where both phases read the same words. An odd row's last output runs
// into the next row, which then overwrites it.
static void depthwise_twelve(const DepthwiseRun *shared) {
    const DepthwiseRun run = *shared;
    const ptrdiff_t line = run.places[2];
    VecInt w[12];
    VEC_UNROLL
    for (int i = 0; i < 12; i++) {
        w[i] = run.weights[i];
    }
    for (ptrdiff_t row = 0; row < run.rows; row++) {
        const VecInt *at = run.inputs + row * run.input_row;
        int32_t *out = run.sums + row * run.sum_row;
        for (int32_t left = run.count; left > 0; left--, at++, out += 2 * DEPTHWISE_PANEL) {
            VecInt even = vec_int_load(run.start);
            VecInt odd = even;
            VEC_UNROLL
            for (int i = 0; i < 6; i++) {
                VecInt x = at[i / 2 * line + i % 2];
                even = ivec_dot_pairs(even, w[i], x);
                odd = ivec_dot_pairs(odd, w[6 + i], x);
            }
            vec_int_store(out, even);
            vec_int_store(out + DEPTHWISE_PANEL, odd);
        }
    }
}

VEC_INLINE void depthwise_outputs(const DepthwiseRun *run, int count, const VecInt *at,
                                  int32_t *out) {
    VecInt sums[DEPTHWISE_TOGETHER];
    VEC_UNROLL
    for (int i = 0; i < count; i++) {
        sums[i] = vec_int_load(run->start);
    }
    for (int32_t word = 0; word < run->words; word++) {
        const VecInt *inputs = at + run->places[word];
        VEC_UNROLL
        for (int i = 0; i < count; i++) {
            sums[i] = ivec_dot_pairs(sums[i], inputs[i * run->input_step], run->weights[word]);
        }
    }
    VEC_UNROLL
    for (int i = 0; i < count; i++) {
        vec_int_store(out + i * run->sum_step, sums[i]);
    }
}

static void integer_depthwise_any(const DepthwiseRun *shared) {
    const DepthwiseRun run = *shared;
    for (ptrdiff_t row = 0; row < run.rows; row++) {
        const VecInt *at = run.inputs + row * run.input_row;
        int32_t *out = run.sums + row * run.sum_row;
        ptrdiff_t i = 0;
        for (; i + DEPTHWISE_TOGETHER <= run.count; i += DEPTHWISE_TOGETHER) {
            depthwise_outputs(&run, DEPTHWISE_TOGETHER, at + i * run.input_step,
                              out + i * run.sum_step);
        }
        for (; i < run.count; i++) {
            depthwise_outputs(&run, 1, at + i * run.input_step, out + i * run.sum_step);
        }
    }
}

// The sums of some rows, for one vector of channels.
static void depthwise_rows(const DepthwiseBlock *d, void *const *buffers, int32_t channel,
                           int vector, int32_t row, int32_t rows) {
    const IntegerConvParams *p = d->p;
    const int phases = p->x.stride % 2 + 1;
    channel += vector * VEC_LANES;
    DepthwiseRun run = {.input_step = p->x.stride * phases / 2,
                        .input_row = (ptrdiff_t)p->y.stride * d->pairs,
                        .sum_step = phases * DEPTHWISE_PANEL,
                        .sum_row = (ptrdiff_t)d->block.columns * DEPTHWISE_PANEL,
                        .rows = rows,
                        .words = p->words,
                        .start = (const int32_t *)buffers[CONV_CHANNELS] + channel};
    for (int phase = 0; phase < phases; phase++) {
        run.inputs = d->staged + (ptrdiff_t)vector * d->height * d->pairs + row * run.input_row +
                     phase * p->x.stride / 2;
        run.weights = (const VecInt *)buffers[CONV_WEIGHTS] +
                      ((ptrdiff_t)channel / VEC_LANES * 2 + phase) * p->words;
        run.places = d->places + phase * p->words;
        run.sums = d->sums + phase * DEPTHWISE_PANEL + vector * VEC_LANES;
        run.count = (d->block.columns + phases - 1 - phase) >> (phases - 1);
        bool is_small = p->words == 6 && p->y.taps == 3 && p->x.dilation == 1;
        if (is_small && p->x.stride == 1) {
            depthwise_twelve(&run);
            break;
        }
        if (is_small) {
            depthwise_six(&run);
        } else {
            integer_depthwise_any(&run);
        }
    }
}

static void depthwise_begin(DepthwiseBlock *d) {
    const IntegerConvParams *p = d->p;
    d->height = (int32_t)integer_span(&p->y, d->block.rows);
    d->pairs = (int32_t)integer_span(&p->x, d->block.columns) / 2 + 1;
    ivec_store(d->padding, p->input_type == INTEGER_I16 ? ivec_splat_pair(d->block.zero)
                                                        : ivec_splat_byte(d->block.zero));
    int32_t *place = d->places;
    for (int32_t phase = 0; phase < 2; phase++) {
        for (int32_t y = 0; y < p->y.taps; y++) {
            for (int32_t i = 0; i < depthwise_row_words(&p->x); i++) {
                *place++ = y * p->y.dilation * d->pairs + depthwise_word(&p->x, phase, i);
            }
        }
    }
}

DEFINE_KERNEL(integer_depthwise) {
    const IntegerConvParams *p = call->params;
    void *const *buffers = call->buffers;
    DepthwiseBlock d = {p, .staged = call->scratch};
    d.sums = (int32_t *)((char *)call->scratch + p->staged_bytes);
    d.places = d.sums + (ptrdiff_t)(2 * INTEGER_CHUNK + p->block_columns + 3) * DEPTHWISE_PANEL;
    for (uint32_t task = call->begin; task < call->end; task++) {
        d.block = conv_block(p, buffers, task);
        const ConvBlock *block = &d.block;
        depthwise_begin(&d);
        int32_t together = integer_max(2 * INTEGER_CHUNK / block->columns, 1);
        for (int32_t channel = block->filter, end = channel + block->filters; channel < end;
             channel += DEPTHWISE_PANEL) {
            depthwise_stage(&d, buffers[CONV_INPUT], channel);
            Sums sums = {d.sums,
                         NULL,
                         DEPTHWISE_PANEL,
                         .filters = integer_min(DEPTHWISE_PANEL, end - channel),
                         .filter = channel,
                         .channels = (const int32_t *)buffers[CONV_CHANNELS] + channel};
            for (int32_t row = 0; row < block->rows; row += together) {
                int32_t rows = integer_min(together, block->rows - row);
                for (int vector = 0; vector * VEC_LANES < sums.filters; vector++) {
                    depthwise_rows(&d, buffers, channel, vector, row, rows);
                }
                sums.pixels = rows * block->columns;
                sums.pixel = block->pixel + (ptrdiff_t)row * block->columns;
                finish_sums(&p->finish, buffers, &sums);
            }
        }
        finish_results(&p->finish, buffers, block->pixel, (ptrdiff_t)block->rows * block->columns,
                       block->filter, block->filters);
    }
    return KERNEL_OK;
}

VEC_END
