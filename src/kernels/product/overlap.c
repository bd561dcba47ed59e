// The second half of a transposed convolution.
#include "kernels/kernel.h"
#include "kernels/product/epilogue.h"
#include "kernels/product/tile.h"

VEC_BEGIN

// The place along the axis whose `tap` lands on `at`, or -1.
VEC_INLINE ptrdiff_t overlap_source(const ConvAxis *axis, int32_t at, int32_t tap) {
    int32_t moved = at + axis->pad - tap * axis->dilation;
    bool lands = moved >= 0 && moved % axis->stride == 0 && moved / axis->stride < axis->output;
    return lands ? moved / axis->stride : -1;
}

// Adds what one line of taps of one line of x gives. Taps whose results lie side by side are added
// as one run, which fills vectors even for a single channel.
static void overlap_line(const OverlapParams *p, float *line, const float *from) {
    const ConvAxis *width = &p->shape.axes[2];
    const ptrdiff_t channels = p->shape.channels;
    const ptrdiff_t stride = p->epilogue.result_stride;
    const bool joins = width->dilation == 1 && stride == channels;
    for (ptrdiff_t x = 0; x < width->output; x++, from += p->shape.pixel_stride) {
        for (int32_t tap = 0, taps; tap < width->taps; tap += taps) {
            ptrdiff_t at = x * width->stride + (ptrdiff_t)tap * width->dilation - width->pad;
            bool lands = at >= 0 && at < width->input;
            taps = lands && joins ? least_of(width->taps - tap, (int32_t)(width->input - at)) : 1;
            for (ptrdiff_t c = 0, count = lands ? taps * channels : 0; c < count; c += VEC_LANES) {
                float *to = line + at * stride + c;
                Vec part = vec_load_up_to(from + tap * channels + c, count - c);
                vec_store_up_to(to, vec_load_up_to(to, count - c) + part, count - c);
            }
        }
    }
}

// Whether each place along the axis gets just one tap.
VEC_INLINE bool overlap_is_tiled(const ConvAxis *axis) {
    return axis->taps == axis->stride && axis->dilation == 1 && axis->pad == 0 &&
           axis->input <= axis->output * axis->stride;
}

// Where windows do not overlap, a line is written in one pass.
static void overlap_move_line(const OverlapParams *p, void *const *buffers, float *line,
                              const float *from) {
    const Epilogue epilogue = p->epilogue;
    const ConvAxis *width = &p->shape.axes[2];
    const ptrdiff_t channels = p->shape.channels;
    const float *bias = buffers[BUFFER_BIAS];
    for (ptrdiff_t x = 0; x < width->input; from += p->shape.pixel_stride) {
        for (ptrdiff_t tap = 0; tap < width->taps && x < width->input; tap++, x++) {
            for (ptrdiff_t c = 0; c < channels; c += VEC_LANES) {
                Vec sum = vec_load_up_to(from + tap * channels + c, channels - c) +
                          epilogue_bias(&epilogue, bias, c, channels - c);
                epilogue_store(&epilogue, line + x * epilogue.result_stride + c, sum, NULL,
                               channels - c);
            }
        }
    }
}

// The first of the parts that the taps (i, j, ...) of the line (z, y) of x give.
VEC_INLINE const float *overlap_parts(const OverlapParams *p, void *const *buffers, ptrdiff_t image,
                                      ptrdiff_t z, ptrdiff_t y, ptrdiff_t i, ptrdiff_t j) {
    const ConvAxis *axes = p->shape.axes;
    ptrdiff_t pixel = ((image * axes[0].output + z) * axes[1].output + y) * axes[2].output;
    return (const float *)buffers[BUFFER_X] + pixel * p->shape.pixel_stride +
           (i * axes[1].taps + j) * axes[2].taps * p->shape.channels;
}

static void overlap_sum_line(const OverlapParams *p, void *const *buffers, float *line,
                             ptrdiff_t image, int32_t slice, int32_t row) {
    const Epilogue *epilogue = &p->epilogue;
    const ConvAxis *axes = p->shape.axes;
    const ptrdiff_t channels = p->shape.channels;
    const ptrdiff_t stride = epilogue->result_stride;
    for (ptrdiff_t c = 0; c < channels; c += VEC_LANES) {
        Vec bias = epilogue_bias(epilogue, buffers[BUFFER_BIAS], c, channels - c);
        for (ptrdiff_t x = 0; x < axes[2].input; x++) {
            vec_store_up_to(line + x * stride + c, bias, channels - c);
        }
    }
    for (int32_t i = 0; i < axes[0].taps; i++) {
        ptrdiff_t z = overlap_source(&axes[0], slice, i);
        for (int32_t j = 0; z >= 0 && j < axes[1].taps; j++) {
            ptrdiff_t y = overlap_source(&axes[1], row, j);
            if (y >= 0 && axes[2].output > 0) {
                overlap_line(p, line, overlap_parts(p, buffers, image, z, y, i, j));
            }
        }
    }
    for (ptrdiff_t x = 0; epilogue->clamps && x < axes[2].input; x++) {
        for (ptrdiff_t c = 0; c < channels; c += VEC_LANES) {
            float *at = line + x * stride + c;
            epilogue_store(epilogue, at, vec_load_up_to(at, channels - c), NULL, channels - c);
        }
    }
}

DEFINE_KERNEL(overlap_add) {
    const OverlapParams *p = call->params;
    const ConvAxis *axes = p->shape.axes;
    const ptrdiff_t stride = p->epilogue.result_stride;
    const bool tiled =
        overlap_is_tiled(&axes[0]) && overlap_is_tiled(&axes[1]) && overlap_is_tiled(&axes[2]);
    for (int32_t index = (int32_t)call->begin; index < (int32_t)call->end; index++) {
        float *line = (float *)call->buffers[BUFFER_RESULT] + index * stride * axes[2].input;
        int32_t row = index % axes[1].input;
        int32_t slice = index / axes[1].input % axes[0].input;
        int32_t image = index / axes[1].input / axes[0].input;
        if (tiled) {
            overlap_move_line(p, call->buffers, line,
                              overlap_parts(p, call->buffers, image, slice / axes[0].taps,
                                            row / axes[1].taps, slice % axes[0].taps,
                                            row % axes[1].taps));
        } else {
            overlap_sum_line(p, call->buffers, line, image, slice, row);
        }
        if (p->epilogue.activation) {
            epilogue_activate(&p->epilogue, call->buffers[BUFFER_BIAS], 0, line, axes[2].input,
                              stride, p->shape.channels);
        }
    }
    return KERNEL_OK;
}

VEC_END
