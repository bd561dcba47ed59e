// One line of a depthwise convolution, in tiles of DEPTHWISE_PIXELS by one vector of channels.
#pragma once

#include "kernels/product/epilogue.h"
#include "kernels/product/tile.h"

VEC_BEGIN

// A line of the input that is no padding, and the weights of the taps that lie along it.
typedef struct DepthwiseSource {
    const float *pixels, *weights;
} DepthwiseSource;

typedef struct DepthwiseJob {
    const ConvAxis *width;
    const Epilogue *epilogue;
    const DepthwiseSource *sources;
    int32_t source_count, channels;
    ptrdiff_t pixel_stride, tap_stride, result_stride;
    const float *bias;
    float *result; // the line's first pixel
} DepthwiseJob;

// Each input is loaded once, and meets all of its taps. The tile's inputs from `first` to `last`
// are needed and no padding. `origin` may lie before the line.
VEC_INLINE void depthwise_tile(int taps, int stride, bool whole, const DepthwiseJob *job,
                               ptrdiff_t origin, int first, int last, float *result, int pixels) {
    const ptrdiff_t step = job->pixel_stride;
    const ptrdiff_t tap_stride = job->tap_stride;
    const ptrdiff_t result_stride = job->result_stride;
    const ptrdiff_t channels = job->channels;
    const DepthwiseSource *const sources = job->sources;
    const DepthwiseSource *const end = sources + job->source_count;
    for (ptrdiff_t next = 0; next < channels; next += VEC_LANES) {
        // The last vector overlaps the one before it.
        const ptrdiff_t c = next < channels - VEC_LANES ? next : channels - VEC_LANES;
        Vec sums[DEPTHWISE_PIXELS];
        Vec bias = epilogue_bias(job->epilogue, job->bias, c, VEC_LANES);
        VEC_UNROLL
        for (int i = 0; i < DEPTHWISE_PIXELS; i++) {
            sums[i] = bias;
        }
        for (const DepthwiseSource *source = sources; source != end; source++) {
            Vec weights[7];
            VEC_UNROLL
            for (int tap = 0; tap < taps; tap++) {
                weights[tap] = vec_load(source->weights + tap * tap_stride + c);
            }
            uintptr_t from =
                (uintptr_t)source->pixels + (uintptr_t)(origin * step + c) * sizeof(float);
            VEC_UNROLL
            for (int j = 0; j < (DEPTHWISE_PIXELS - 1) * stride + taps; j++) {
                if (!whole && j >= last) {
                    break;
                }
                if (whole || j >= taps || j >= first) {
                    Vec x = vec_load((const float *)from);
                    VEC_KEEP(x);
                    VEC_UNROLL
                    for (int tap = 0; tap < taps; tap++) {
                        int i = (j - tap) / stride;
                        if (j >= tap && (j - tap) % stride == 0 && i < DEPTHWISE_PIXELS) {
                            sums[i] = vec_fma(x, weights[tap], sums[i]);
                        }
                    }
                }
                from += (uintptr_t)step * sizeof(float);
                VEC_KEEP_SCALAR(from);
            }
        }
        const Vec low = vec_splat(job->epilogue->low);
        const Vec high = vec_splat(job->epilogue->high);

        ptrdiff_t to = c;
        VEC_UNROLL
        for (int i = 0; i < DEPTHWISE_PIXELS; i++) {
            if (!whole && i >= pixels) {
                break;
            }
            vec_store(result + to, vec_clamp(sums[i], low, high));
            to += result_stride;
            VEC_KEEP_SCALAR(to);
        }
    }
}

VEC_INLINE void depthwise_tiles(int taps, int stride, const DepthwiseJob *job, int32_t x,
                                int32_t end) {
    const int span = (DEPTHWISE_PIXELS - 1) * stride + taps;
    for (; x < end; x += DEPTHWISE_PIXELS) {
        int pixels = least_of(DEPTHWISE_PIXELS, end - x);
        int32_t origin = x * stride - job->width->pad;
        int32_t first = origin < 0 ? -origin : 0;
        int32_t last = least_of((pixels - 1) * stride + taps, job->width->input - origin);
        float *result = job->result + x * job->result_stride;
        if (first == 0 && last == span) {
            depthwise_tile(taps, stride, true, job, origin, 0, span, result, DEPTHWISE_PIXELS);
        } else {
            depthwise_tile(taps, stride, false, job, origin, first, last, result, pixels);
        }
    }
}

// Any taps, stride, dilation and number of channels.
VEC_INLINE void depthwise_any_tile(const DepthwiseJob *job, ptrdiff_t x, int pixels, ptrdiff_t c,
                                   int count) {
    const ConvAxis *width = job->width;
    const ptrdiff_t stride = width->stride;
    Vec sums[DEPTHWISE_PIXELS];
    VEC_UNROLL
    for (int i = 0; i < DEPTHWISE_PIXELS; i++) {
        sums[i] = epilogue_bias(job->epilogue, job->bias, c, count);
    }
    for (int32_t line = 0; line < job->source_count; line++) {
        const DepthwiseSource *source = &job->sources[line];
        for (ptrdiff_t tap = 0; tap < width->taps; tap++) {
            Vec weights = vec_load_up_to(source->weights + tap * job->tap_stride + c, count);
            ptrdiff_t at = x * stride + tap * width->dilation - width->pad;
            ptrdiff_t from = at * job->pixel_stride + c;
            VEC_UNROLL
            for (int i = 0; i < DEPTHWISE_PIXELS; i++) {
                if ((size_t)at < (size_t)width->input) {
                    sums[i] =
                        vec_fma(vec_load_up_to(source->pixels + from, count), weights, sums[i]);
                }
                at += stride;
                from += stride * job->pixel_stride;
            }
        }
    }
    VEC_UNROLL
    for (int i = 0; i < DEPTHWISE_PIXELS; i++) {
        if (i < pixels) {
            epilogue_store(job->epilogue, job->result + (x + i) * job->result_stride + c, sums[i],
                           NULL, count);
        }
    }
}

static void depthwise_any(const DepthwiseJob *job, int32_t x, int32_t end) {
    for (; x < end; x += DEPTHWISE_PIXELS) {
        int pixels = least_of(DEPTHWISE_PIXELS, end - x);
        int32_t c = 0;
        for (; c + VEC_LANES <= job->channels; c += VEC_LANES) {
            depthwise_any_tile(job, x, pixels, c, VEC_LANES);
        }
        if (c < job->channels) {
            depthwise_any_tile(job, x, pixels, c, job->channels % VEC_LANES);
        }
    }
}

typedef void DepthwiseLine(const DepthwiseJob *job, int32_t x, int32_t end);

#define DEPTHWISE_WINDOWS(X) X(3, 1) X(3, 2) X(5, 1) X(5, 2) X(7, 1)
#define DEPTHWISE_LINE(taps, stride)                                                               \
    static void depthwise_##taps##_##stride(const DepthwiseJob *job, int32_t x, int32_t end) {     \
        depthwise_tiles(taps, stride, job, x, end);                                                \
    }
DEPTHWISE_WINDOWS(DEPTHWISE_LINE)
#undef DEPTHWISE_LINE

// The function that writes the pixels from `x` to `end` of a line, clamped but not yet activated.
VEC_INLINE DepthwiseLine *depthwise_choose(const ConvAxis *width, int32_t channels) {
#define DEPTHWISE_CHOICE(tap_count, step)                                                          \
    if (width->taps == (tap_count) && width->stride == (step)) {                                   \
        return depthwise_##tap_count##_##step;                                                     \
    }
    if (width->dilation == 1 && width->pad <= width->taps && channels >= VEC_LANES) {
        DEPTHWISE_WINDOWS(DEPTHWISE_CHOICE)
    }
#undef DEPTHWISE_CHOICE
    return depthwise_any;
}

VEC_INLINE DepthwiseJob depthwise_job(const DepthwiseParams *p, const float *bias,
                                      const DepthwiseSource *sources) {
    return (DepthwiseJob){
        .width = &p->shape.axes[2],
        .epilogue = &p->epilogue,
        .sources = sources,
        .channels = p->shape.channels,
        .pixel_stride = p->shape.pixel_stride,
        .tap_stride = p->shape.channels,
        .result_stride = p->epilogue.result_stride,
        .bias = bias,
    };
}

// Writes the pixels from `x` to `end` of the job's line.
VEC_INLINE void depthwise_line(const DepthwiseJob *job, int32_t x, int32_t end) {
    depthwise_choose(job->width, job->channels)(job, x, end);
    if (job->epilogue->activation) {
        epilogue_activate(job->epilogue, job->result + x * job->result_stride, end - x,
                          job->result_stride, job->channels);
    }
}

VEC_END
