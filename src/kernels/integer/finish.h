// The end of every integer convolution: from sums in scratch memory to results.
#pragma once

#include "kernels/integer/runs.h"

VEC_BEGIN

// The sums of consecutive pixels, for consecutive filters.
typedef struct Sums {
    const int32_t *at;    // readable for three more pixels
    const int64_t *longs; // in place of `at`, where sums need more bits
    ptrdiff_t stride;
    int32_t pixels, filters;
    ptrdiff_t pixel, filter; // the first of each, in the result
    const int32_t *channels; // the first filter's word in row 0 of CONV_CHANNELS
} Sums;

VEC_INLINE VecInt channel_words(const IntegerFinish *finish, const Sums *sums, int row,
                                int filter) {
    return vec_int_load(sums->channels + (ptrdiff_t)row * finish->channel_stride + filter);
}

// Makes a vector of bytes at a time, from `vectors` vectors of filters of 4 / vectors pixels.
VEC_INLINE void finish_byte_strip(const IntegerFinish *finish, FinishKind kind, int vectors,
                                  const Sums *sums, int filter, char *out) {
    const int together = 4 / vectors;
    const int width = vectors * VEC_LANES;
    const ptrdiff_t stride = sums->stride;
    const ptrdiff_t out_stride = finish->pixel_stride;
    const int filters = integer_min(sums->filters - filter, width);
    IvecRange range = ivec_range(&finish->range);
    VecInt multiplier[4];
    VecInt shift[4];
    IvecScaler scaler[4];
    VEC_UNROLL
    for (int v = 0; v < vectors; v++) {
        multiplier[v] = channel_words(finish, sums, CHANNEL_MULTIPLIER, filter + v * VEC_LANES);
        shift[v] = channel_words(finish, sums, CHANNEL_SHIFT, filter + v * VEC_LANES);
        if (kind == FINISH_POSITIVE) {
            scaler[v] = ivec_scaler(multiplier[v], shift[v]);
        } else if (kind == FINISH_SIGNED) {
            shift[v] = -shift[v] - 1;
        }
    }
    const int32_t *at = sums->at + filter;
    for (int left = sums->pixels; left > 0; left -= together) {
        VecInt x[4];
        VEC_UNROLL
        for (int i = 0; i < 4; i++) {
            int v = i % vectors;
            const int32_t *from = at + i / vectors * stride + v * VEC_LANES;
            if (kind == FINISH_POSITIVE) {
                x[i] = ivec_scale_positive(from, &scaler[v]);
            } else if (kind == FINISH_SIGNED) {
                VecInt high = ivec_high_product(vec_int_load(from), multiplier[v]);
                x[i] = (((high + (high >> 31)) >> shift[v]) + 1) >> 1;
            } else {
                x[i] = ivec_rescale(vec_int_load(from), multiplier[v], shift[v]);
            }
        }
        VecInt bytes = ivec_to_bytes(x, &range);
        if (__builtin_expect(filters == width && left >= together, 1)) {
            ivec_store_parts(out, out_stride, bytes, together);
        } else {
            char all[IVEC_BYTES];
            ivec_store(all, bytes);
            for (int i = 0; i < together && i < left; i++) {
                ivec_copy_few(out + i * out_stride, all + i * width, (size_t)filters);
            }
        }
        at += together * stride;
        out += together * out_stride;
    }
}

VEC_INLINE void finish_bytes(const IntegerFinish *finish, FinishKind kind, const Sums *sums,
                             char *out) {
    int filter = 0;
    for (; kind == FINISH_SIGNED && sums->pixels == 1 && sums->filters - filter >= IVEC_BYTES;
         filter += IVEC_BYTES) {
        finish_byte_strip(finish, kind, 4, sums, filter, out + filter);
    }
    for (; sums->filters - filter > VEC_LANES; filter += 2 * VEC_LANES) {
        finish_byte_strip(finish, kind, 2, sums, filter, out + filter);
    }
    if (filter < sums->filters) {
        finish_byte_strip(finish, kind, 1, sums, filter, out + filter);
    }
}

static void finish_wide(const IntegerFinish *finish, const Sums *sums, char *out) {
    ptrdiff_t size = integer_size(finish->range.type);
    for (int filter = 0; filter < sums->filters; filter += VEC_LANES) {
        VecInt multiplier = channel_words(finish, sums, CHANNEL_MULTIPLIER, filter);
        VecInt shift = channel_words(finish, sums, CHANNEL_SHIFT, filter);
        for (ptrdiff_t pixel = 0; pixel < sums->pixels; pixel++) {
            VecInt x = ivec_rescale(vec_int_load(sums->at + pixel * sums->stride + filter),
                                    multiplier, shift);
            ivec_store_wide(out + (pixel * finish->pixel_stride + filter) * size, x, &finish->range,
                            sums->filters - filter);
        }
    }
}

static void finish_long(const IntegerFinish *finish, const Sums *sums, int16_t *out) {
    const IntegerRange range = finish->range;
    const ptrdiff_t stride = finish->channel_stride;
    const ptrdiff_t out_stride = finish->pixel_stride;
    for (int filter = 0; filter < sums->filters; filter++) {
        const int32_t *words = sums->channels + filter;
        Multiplier by = {words[CHANNEL_MULTIPLIER * stride], words[CHANNEL_SHIFT * stride]};
        uint64_t bias =
            (uint64_t)words[CHANNEL_HIGH * stride] << 32 | (uint32_t)words[CHANNEL_LOW * stride];
        for (ptrdiff_t pixel = 0; pixel < sums->pixels; pixel++) {
            ptrdiff_t place = pixel * sums->stride + filter;
            int64_t sum = sums->longs ? sums->longs[place] : sums->at[place];
            int64_t scaled = fixed_rescale_long((int64_t)((uint64_t)sum + bias), by);
            out[pixel * out_stride + filter] =
                (int16_t)fixed_clamp(scaled + range.zero, range.min, range.max);
        }
    }
}

static void finish_float(const IntegerFinish *finish, const Sums *sums,
                         const IntegerRowScale *scales, float *out) {
    Vec low = vec_splat(finish->low);
    Vec high = vec_splat(finish->high);
    const ptrdiff_t out_stride = finish->pixel_stride;
    for (ptrdiff_t first = 0, end; first < sums->pixels; first = end) {
        ptrdiff_t image = (uint32_t)(sums->pixel + first) / (uint32_t)finish->image_pixels;
        end = (image + 1) * finish->image_pixels - sums->pixel;
        end = end < sums->pixels ? end : sums->pixels;
        VecInt zero = vec_int_splat((int32_t)scales[image].zero + finish->zero_offset);
        for (int filter = 0; filter < sums->filters; filter += VEC_LANES) {
            Vec scale =
                (Vec)channel_words(finish, sums, CHANNEL_MULTIPLIER, filter) * scales[image].scale;
            Vec bias = (Vec)channel_words(finish, sums, CHANNEL_SHIFT, filter);
            VecInt excess = ivec_mul(channel_words(finish, sums, CHANNEL_LOW, filter), zero);
            for (ptrdiff_t pixel = first; pixel < end; pixel++) {
                VecInt sum =
                    ivec_sub(vec_int_load(sums->at + pixel * sums->stride + filter), excess);
                vec_store_up_to(out + pixel * out_stride + filter,
                                vec_clamp(vec_from_int(sum) * scale + bias, low, high),
                                sums->filters - filter);
            }
        }
    }
}

__attribute__((noinline)) static void finish_sums(const IntegerFinish *finish, void *const *buffers,
                                                  const Sums *sums) {
    ptrdiff_t size = integer_size(finish->range.type);
    char *out =
        (char *)buffers[CONV_RESULT] + (sums->pixel * finish->pixel_stride + sums->filter) * size;
    // A scaler takes longer to make than it saves on one pixel.
    if (finish->kind == FINISH_POSITIVE && sums->pixels > 1) {
        finish_bytes(finish, FINISH_POSITIVE, sums, out);
    } else if (finish->kind <= FINISH_SIGNED) {
        finish_bytes(finish, FINISH_SIGNED, sums, out);
    } else if (finish->kind == FINISH_FLOAT) {
        finish_float(finish, sums, buffers[CONV_EXTRA], (float *)out);
    } else if (finish->kind == FINISH_LONG) {
        finish_long(finish, sums, (int16_t *)out);
    } else if (size > 1) {
        finish_wide(finish, sums, out);
    } else {
        finish_bytes(finish, FINISH_GENERAL, sums, out);
    }
}

// Results are written a strip of filters at a time, which the processor does not foresee.
VEC_INLINE void finish_prefetch(const IntegerFinish *finish, void *const *buffers, ptrdiff_t pixel,
                                ptrdiff_t pixels, ptrdiff_t filters) {
    ptrdiff_t bytes = finish->pixel_stride * integer_size(finish->range.type);
    for (ptrdiff_t i = 0; filters == finish->pixel_stride && i < pixels * bytes; i += 64) {
        __builtin_prefetch((char *)buffers[CONV_RESULT] + pixel * bytes + i, 1);
    }
}

// Applies the table and the residual, if any, to bytes that finish_sums() has just written.
static void finish_results(const IntegerFinish *finish, void *const *buffers, ptrdiff_t pixel,
                           ptrdiff_t pixels, ptrdiff_t filter, ptrdiff_t filters) {
    if (!buffers[CONV_TABLE] && !finish->has_residual) {
        return;
    }
    ptrdiff_t first = pixel * finish->pixel_stride + filter;
    if (filters == finish->pixel_stride) {
        filters *= pixels;
        pixels = 1;
    }
    for (ptrdiff_t i = 0; i < pixels; i++) {
        ptrdiff_t place = first + i * finish->pixel_stride;
        char *out = (char *)buffers[CONV_RESULT] + place;
        if (buffers[CONV_TABLE]) {
            lookup_run((uint8_t *)out, (uint8_t *)out, buffers[CONV_TABLE], filters);
        }
        if (finish->has_residual) {
            binary_run(&finish->residual, out, out, (const char *)buffers[CONV_EXTRA] + place,
                       filters);
        }
    }
}

// The block of pixels and filters that a task makes. Filters change fastest, then groups.
typedef struct ConvBlock {
    int32_t image, row, rows, column, columns, group, filter, filters;
    ptrdiff_t pixel; // the first, in the result
    int32_t zero;    // of the input
} ConvBlock;

// Takes the next digit of a task's number: its place along an axis that is cut into blocks.
VEC_INLINE int32_t block_start(uint32_t *task, int32_t size, int32_t block) {
    if (block >= size) {
        return 0;
    }
    uint32_t blocks = (uint32_t)(size - 1) / (uint32_t)block + 1;
    int32_t start = (int32_t)(*task % blocks) * block;
    *task /= blocks;
    return start;
}

VEC_INLINE ConvBlock conv_block(const IntegerConvParams *p, void *const *buffers, uint32_t task) {
    ConvBlock block;
    block.filter = block_start(&task, p->filters, p->block_filters);
    block.group = block_start(&task, p->groups, 1);
    block.column = block_start(&task, p->x.output, p->block_columns);
    block.row = block_start(&task, p->y.output, p->block_rows);
    block.image = (int32_t)task;
    block.filters = integer_min(p->block_filters, p->filters - block.filter);
    block.columns = integer_min(p->block_columns, p->x.output - block.column);
    block.rows = integer_min(p->block_rows, p->y.output - block.row);
    block.pixel = ((ptrdiff_t)block.image * p->y.output + block.row) * p->x.output + block.column;
    block.zero = p->input_zero;
    if (p->finish.kind == FINISH_FLOAT) {
        block.zero = (int32_t)((const IntegerRowScale *)buffers[CONV_EXTRA])[block.image].zero;
    }
    return block;
}

VEC_END
