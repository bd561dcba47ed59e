// Copies the inputs under a block of pixels to scratch memory, widened and padded. A run may write
// up to a vector past its end.
#pragma once

#include "kernels/integer/finish.h"

VEC_BEGIN

VEC_INLINE void conv_stage_pairs(char *to, const char *from, IntegerType type, ptrdiff_t count) {
    ptrdiff_t i = 0;
    for (; i + 2 * VEC_LANES <= count; i += 2 * VEC_LANES) {
        ivec_store(to + 2 * i, ivec_widen_pairs(from + i, type));
    }
    if (i < count && i > 0) {
        i = count - 2 * VEC_LANES;
        ivec_store(to + 2 * i, ivec_widen_pairs(from + i, type));
    } else if (i < count) {
        VecInt few = ivec_load_up_to(from, count);
        ivec_store(to, ivec_widen_pairs(&few, type));
    }
}

VEC_INLINE void conv_stage_run(const IntegerConvParams *p, char *to, const char *from,
                               ptrdiff_t count) {
    if (p->form == WEIGHTS_QUADS || p->input_type == INTEGER_I16) {
        VecInt flip = ivec_splat_byte(p->finish.zero_offset);
        ptrdiff_t bytes = count * integer_size(p->input_type);
        for (ptrdiff_t i = 0; i < bytes; i += IVEC_BYTES) {
            ivec_store(to + i, ivec_load_up_to(from + i, bytes - i) ^ flip);
        }
    } else if (p->input_type == INTEGER_I8) {
        conv_stage_pairs(to, from, INTEGER_I8, count);
    } else {
        conv_stage_pairs(to, from, INTEGER_U8, count);
    }
}

VEC_INLINE void conv_stage_fill(char *to, VecInt padding, ptrdiff_t bytes) {
    for (ptrdiff_t i = 0; i < bytes; i += IVEC_BYTES) {
        ivec_store(to + i, padding);
    }
}

VEC_INLINE ptrdiff_t conv_pixel_bytes(const IntegerConvParams *p) {
    return (ptrdiff_t)p->channels * (p->form == WEIGHTS_QUADS ? 1 : 2);
}

static void conv_stage(const IntegerConvParams *p, const char *input, const ConvBlock *block,
                       char *staged) {
    int32_t height = (int32_t)integer_span(&p->y, block->rows);
    int32_t width = (int32_t)integer_span(&p->x, block->columns);
    int32_t top = block->row * p->y.stride - p->y.pad;
    int32_t left = block->column * p->x.stride - p->x.pad;
    int32_t first = fixed_clamp(-left, 0, width);
    int32_t end = fixed_clamp((int64_t)p->x.input - left, first, width);
    ptrdiff_t size = integer_size(p->input_type);
    ptrdiff_t pixel_bytes = conv_pixel_bytes(p);
    int32_t zero = block->zero + p->finish.zero_offset;
    VecInt padding = p->form == WEIGHTS_QUADS ? ivec_splat_byte(zero) : ivec_splat_pair(zero);
    for (int32_t row = 0; row < height; row += p->y.taps == 1 ? p->y.stride : 1) {
        char *to = staged + (ptrdiff_t)row * width * pixel_bytes;
        if (top + row < 0 || top + row >= p->y.input || first == end) {
            conv_stage_fill(to, padding, width * pixel_bytes);
            continue;
        }
        ptrdiff_t pixel =
            ((ptrdiff_t)block->image * p->y.input + top + row) * p->x.input + left + first;
        const char *from = input + (pixel * p->input_stride + block->group * p->channels) * size;
        conv_stage_fill(to, padding, first * pixel_bytes);
        if (p->input_stride == p->channels) {
            conv_stage_run(p, to + first * pixel_bytes, from,
                           (ptrdiff_t)(end - first) * p->channels);
        } else {
            for (ptrdiff_t i = first; i < end; i++) {
                conv_stage_run(p, to + i * pixel_bytes, from + (i - first) * p->input_stride * size,
                               p->channels);
            }
        }
        conv_stage_fill(to + end * pixel_bytes, padding, (width - end) * pixel_bytes);
    }
}

VEC_END
