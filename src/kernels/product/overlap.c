// The second half of a transposed convolution.
#include "kernels/kernel.h"
#include "kernels/product/epilogue.h"
#include "kernels/product/tile.h"

VEC_BEGIN

enum { OVERLAP_VECTORS = 4 };

// The taps that land on one place along an axis, and the places of x that they come from: each a
// progression. Some of those places may lie outside x.
typedef struct OverlapTaps {
    ptrdiff_t count, tap, tap_step, source, source_step;
} OverlapTaps;

static OverlapTaps overlap_taps(const ConvAxis *axis, ptrdiff_t at) {
    OverlapTaps taps = {0};
    for (ptrdiff_t tap = 0; tap < axis->taps && !taps.tap_step; tap++) {
        ptrdiff_t moved = at + axis->pad - tap * axis->dilation;
        if (moved % axis->stride == 0) {
            ptrdiff_t source = moved / axis->stride;
            taps = taps.count
                       ? (OverlapTaps){1 + (axis->taps - 1 - taps.tap) / (tap - taps.tap), taps.tap,
                                       tap - taps.tap, taps.source, source - taps.source}
                       : (OverlapTaps){1, tap, 0, source, 0};
        }
    }
    return taps;
}

// Only those that come from within x.
VEC_INLINE OverlapTaps overlap_inside(OverlapTaps taps, const ConvAxis *axis) {
    for (; taps.count && taps.source >= axis->output; taps.count--) {
        taps.tap += taps.tap_step;
        taps.source += taps.source_step;
    }
    while (taps.count && taps.source + (taps.count - 1) * taps.source_step < 0) {
        taps.count--;
    }
    return taps;
}

// The parts that one pixel sums: so many along each axis, so far apart.
typedef struct OverlapParts {
    const float *first;
    ptrdiff_t counts[3], steps[3];
} OverlapParts;

VEC_INLINE void overlap_sum(int vectors, const Epilogue *epilogue, const OverlapParts *parts,
                            const float *bias, float *pixel, ptrdiff_t c, ptrdiff_t lanes) {
    Vec sums[OVERLAP_VECTORS];
    VEC_UNROLL
    for (int v = 0; v < vectors; v++) {
        sums[v] = epilogue_bias(epilogue, bias, c + v * VEC_LANES, lanes);
    }
    for (ptrdiff_t i = 0; i < parts->counts[0]; i++) {
        for (ptrdiff_t j = 0; j < parts->counts[1]; j++) {
            ptrdiff_t at = i * parts->steps[0] + j * parts->steps[1] + c;
            for (ptrdiff_t k = 0; k < parts->counts[2]; k++, at += parts->steps[2]) {
                VEC_UNROLL
                for (int v = 0; v < vectors; v++) {
                    sums[v] += vec_load_up_to(parts->first + at + v * VEC_LANES, lanes);
                }
            }
        }
    }
    VEC_UNROLL
    for (int v = 0; v < vectors; v++) {
        epilogue_store(epilogue, pixel + c + v * VEC_LANES, sums[v], NULL, lanes);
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

// Pixels that lie a stride apart get the same taps, so they are taken together.
static void overlap_sum_line(const OverlapParams *p, void *const *buffers, float *line,
                             ptrdiff_t image, int32_t slice, int32_t row) {
    const Epilogue epilogue = p->epilogue;
    const ConvAxis *axes = p->shape.axes;
    const ConvAxis width = axes[2];
    const ptrdiff_t channels = p->shape.channels;
    const ptrdiff_t pixel_stride = p->shape.pixel_stride;
    const ptrdiff_t line_stride = width.output * pixel_stride;
    const OverlapTaps z = overlap_inside(overlap_taps(&axes[0], slice), &axes[0]);
    const OverlapTaps y = overlap_inside(overlap_taps(&axes[1], row), &axes[1]);
    const bool is_reached = z.count && y.count;
    const float *corner =
        is_reached ? overlap_parts(p, buffers, image, z.source, y.source, z.tap, y.tap) : NULL;
    OverlapParts parts = {NULL,
                          {z.count, y.count},
                          {z.source_step * axes[1].output * line_stride +
                               z.tap_step * axes[1].taps * width.taps * channels,
                           y.source_step * line_stride + y.tap_step * width.taps * channels}};
    for (ptrdiff_t phase = 0; phase < width.stride && phase < width.input; phase++) {
        OverlapTaps all = overlap_taps(&width, phase);
        all.count = is_reached ? all.count : 0;
        parts.steps[2] = all.source_step * pixel_stride + all.tap_step * channels;
        for (ptrdiff_t x = phase; x < width.input; x += width.stride, all.source++) {
            const OverlapTaps taps = overlap_inside(all, &width);
            parts.counts[2] = taps.count;
            parts.first =
                taps.count ? corner + taps.source * pixel_stride + taps.tap * channels : NULL;
            float *pixel = line + x * epilogue.result_stride;
            ptrdiff_t c = 0;
            for (; c + OVERLAP_VECTORS * VEC_LANES <= channels; c += OVERLAP_VECTORS * VEC_LANES) {
                overlap_sum(OVERLAP_VECTORS, &epilogue, &parts, buffers[BUFFER_BIAS], pixel, c,
                            VEC_LANES);
            }
            for (; c + VEC_LANES <= channels; c += VEC_LANES) {
                overlap_sum(1, &epilogue, &parts, buffers[BUFFER_BIAS], pixel, c, VEC_LANES);
            }
            if (c < channels) {
                overlap_sum(1, &epilogue, &parts, buffers[BUFFER_BIAS], pixel, c,
                            channels & (VEC_LANES - 1));
            }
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
