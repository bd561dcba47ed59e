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

// Adds one line of taps of one line of x.
static void overlap_line(const OverlapParams *p, float *line, const float *from, ptrdiff_t step) {
    const ConvAxis *width = &p->shape.axes[2];
    const ptrdiff_t channels = p->shape.channels;
    const ptrdiff_t stride = p->epilogue.result_stride;
    for (ptrdiff_t x = 0; x < width->output; x++, from += step) {
        for (ptrdiff_t tap = 0; tap < width->taps; tap++) {
            ptrdiff_t at = x * width->stride + tap * width->dilation - width->pad;
            for (ptrdiff_t c = 0; at >= 0 && at < width->input && c < channels; c += VEC_LANES) {
                float *to = line + at * stride + c;
                Vec part = vec_load_up_to(from + tap * channels + c, channels - c);
                vec_store_up_to(to, vec_load_up_to(to, channels - c) + part, channels - c);
            }
        }
    }
}

DEFINE_KERNEL(overlap_add) {
    const OverlapParams *p = call->params;
    const Epilogue *epilogue = &p->epilogue;
    const ConvAxis *depth = &p->shape.axes[0];
    const ConvAxis *height = &p->shape.axes[1];
    const ConvAxis *width = &p->shape.axes[2];
    const ptrdiff_t channels = p->shape.channels;
    const ptrdiff_t stride = epilogue->result_stride;
    const ptrdiff_t step = p->shape.pixel_stride;
    for (int32_t index = (int32_t)call->begin; index < (int32_t)call->end; index++) {
        float *line =
            (float *)call->buffers[BUFFER_RESULT] + (ptrdiff_t)index * width->input * stride;
        for (ptrdiff_t c = 0; c < channels; c += VEC_LANES) {
            Vec bias = epilogue_bias(epilogue, call->buffers[BUFFER_BIAS], c, channels - c);
            for (ptrdiff_t x = 0; x < width->input; x++) {
                vec_store_up_to(line + x * stride + c, bias, channels - c);
            }
        }
        ptrdiff_t image = index / height->input / depth->input;
        for (int32_t i = 0; i < depth->taps; i++) {
            ptrdiff_t z = overlap_source(depth, index / height->input % depth->input, i);
            for (int32_t j = 0; z >= 0 && j < height->taps; j++) {
                ptrdiff_t y = overlap_source(height, index % height->input, j);
                if (y >= 0) {
                    const float *from = call->buffers[BUFFER_X];
                    from +=
                        ((image * depth->output + z) * height->output + y) * width->output * step;
                    overlap_line(p, line, from + (i * height->taps + j) * width->taps * channels,
                                 step);
                }
            }
        }
        for (ptrdiff_t x = 0; epilogue->clamps && x < width->input; x++) {
            for (ptrdiff_t c = 0; c < channels; c += VEC_LANES) {
                float *at = line + x * stride + c;
                epilogue_store(epilogue, at, vec_load_up_to(at, channels - c), NULL, channels - c);
            }
        }
        if (epilogue->activation) {
            epilogue_activate(epilogue, line, width->input, stride, channels);
        }
    }
    return KERNEL_OK;
}

VEC_END
