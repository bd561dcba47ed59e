// One line of a depthwise convolution, in tiles of DEPTHWISE_PIXELS by one vector of channels.
#pragma once

#include "kernels/product/epilogue.h"
#include "kernels/product/tile.h"

VEC_BEGIN

// Where partial loads and stores cost nothing, the fast tiles take fewer channels than a vector
// too.
enum { DEPTHWISE_LEAST_CHANNELS = VEC_LANES >= 16 ? 1 : VEC_LANES };

VEC_INLINE Vec depthwise_load(const float *from, int count) {
    return DEPTHWISE_LEAST_CHANNELS == 1 ? vec_load_part(from, count) : vec_load(from);
}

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
    const int count =
        DEPTHWISE_LEAST_CHANNELS == 1 ? least_of(job->channels, VEC_LANES) : VEC_LANES;
    for (ptrdiff_t next = 0; next < channels; next += VEC_LANES) {
        // The last vector overlaps the one before it.
        const ptrdiff_t c = next < channels - count ? next : channels - count;
        Vec sums[DEPTHWISE_PIXELS];
        Vec bias = epilogue_bias(job->epilogue, job->bias, c, count);
        VEC_UNROLL
        for (int i = 0; i < DEPTHWISE_PIXELS; i++) {
            sums[i] = bias;
        }
        for (const DepthwiseSource *source = sources; source != end; source++) {
            Vec weights[7];
            VEC_UNROLL
            for (int tap = 0; tap < taps; tap++) {
                weights[tap] = depthwise_load(source->weights + tap * tap_stride + c, count);
            }
            uintptr_t from =
                (uintptr_t)source->pixels + (uintptr_t)(origin * step + c) * sizeof(float);
            VEC_UNROLL
            for (int j = 0; j < (DEPTHWISE_PIXELS - 1) * stride + taps; j++) {
                if (!whole && j >= last) {
                    break;
                }
                if (whole || j >= taps || j >= first) {
                    Vec x = depthwise_load((const float *)from, count);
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
            vec_store_part(result + to, vec_clamp(sums[i], low, high), count);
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

// Any taps, stride, dilation and number of channels. A `whole` tile meets no padding along the
// line.
VEC_INLINE void depthwise_any_tile(bool whole, const DepthwiseJob *job, ptrdiff_t x, int pixels,
                                   ptrdiff_t c, int count) {
    const ConvAxis width = *job->width;
    const ptrdiff_t origin = x * width.stride - width.pad;
    const ptrdiff_t step = width.stride * job->pixel_stride;
    const ptrdiff_t tap_step = width.dilation * job->pixel_stride;
    const Vec bias = epilogue_bias(job->epilogue, job->bias, c, count);
    Vec sums[DEPTHWISE_PIXELS];
    VEC_UNROLL
    for (int i = 0; i < DEPTHWISE_PIXELS; i++) {
        sums[i] = bias;
    }
    for (int32_t line = 0; line < job->source_count; line++) {
        const DepthwiseSource source = job->sources[line];
        ptrdiff_t from = origin * job->pixel_stride + c;
        for (ptrdiff_t tap = 0; tap < width.taps; tap++, from += tap_step) {
            Vec weights = vec_load_up_to(source.weights + tap * job->tap_stride + c, count);
            VEC_UNROLL
            for (int i = 0; i < DEPTHWISE_PIXELS; i++) {
                if (whole || (size_t)(origin + tap * width.dilation + (ptrdiff_t)i * width.stride) <
                                 (size_t)width.input) {
                    sums[i] = vec_fma(vec_load_up_to(source.pixels + (from + i * step), count),
                                      weights, sums[i]);
                }
            }
        }
    }
    const Epilogue epilogue = *job->epilogue;
    const ptrdiff_t stride = job->result_stride;
    float *result = job->result + x * stride + c;
    VEC_UNROLL
    for (int i = 0; i < DEPTHWISE_PIXELS; i++) {
        if (whole || i < pixels) {
            epilogue_store(&epilogue, result + i * stride, sums[i], NULL, count);
        }
    }
}

VEC_INLINE void depthwise_any_channels(bool whole, const DepthwiseJob *job, int32_t x, int pixels) {
    int32_t c = 0;
    for (; c + VEC_LANES <= job->channels; c += VEC_LANES) {
        depthwise_any_tile(whole, job, x, pixels, c, VEC_LANES);
    }
    if (c < job->channels) {
        depthwise_any_tile(whole, job, x, pixels, c, job->channels & (VEC_LANES - 1));
    }
}

static void depthwise_any(const DepthwiseJob *job, int32_t x, int32_t end) {
    const ConvAxis *width = job->width;
    const ptrdiff_t reach =
        (ptrdiff_t)(DEPTHWISE_PIXELS - 1) * width->stride + (width->taps - 1) * width->dilation;
    for (; x < end; x += DEPTHWISE_PIXELS) {
        ptrdiff_t origin = x * width->stride - width->pad;
        if (end - x >= DEPTHWISE_PIXELS && origin >= 0 && origin + reach < width->input) {
            depthwise_any_channels(true, job, x, DEPTHWISE_PIXELS);
        } else {
            depthwise_any_channels(false, job, x, least_of(DEPTHWISE_PIXELS, end - x));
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
    if (width->dilation == 1 && width->pad <= width->taps && channels >= DEPTHWISE_LEAST_CHANNELS) {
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
        epilogue_activate(job->epilogue, job->bias, 0, job->result + x * job->result_stride,
                          end - x, job->result_stride, job->channels);
    }
}

VEC_END
