// Max and mean pooling of floats over up to three axes.
#include "kernels/kernel.h"
#include "kernels/picture/params.h"
#include "kernels/vec.h"

VEC_BEGIN

// The taps of one axis that fall inside the input; `first` and `step` count input positions.
typedef struct PoolSpan {
    ptrdiff_t first, step, count;
} PoolSpan;

VEC_INLINE PoolSpan pool_span(const PoolParams *p, int axis, ptrdiff_t place) {
    PoolSpan span = {place * p->strides[axis] - p->pads_low[axis], p->dilations[axis],
                     p->taps[axis]};
    if (span.first < 0) {
        ptrdiff_t skipped = (span.step - 1 - span.first) / span.step;
        span.first += skipped * span.step;
        span.count -= skipped;
    }
    if (span.first + (span.count - 1) * span.step >= p->input[axis]) {
        span.count = (p->input[axis] - span.first + span.step - 1) / span.step;
    }
    span.count = span.count > 0 ? span.count : 0;
    return span;
}

// Pools `vectors` vectors of channels, of `lanes` lanes each. Here steps count floats.
// The last vector begins at channel `last`, and may overlap the one before it.
VEC_INLINE void pool_channels(float *out, const float *x, const PoolSpan spans[3], bool is_mean,
                              int vectors, int last, int lanes) {
    Vec total[4];
    VecMask nan = vec_first_lanes(0);
    VEC_UNROLL
    for (int v = 0; v < vectors; v++) {
        total[v] = vec_splat(is_mean ? 0 : -0x1.fffffep127f);
    }
    for (int careful = 0; careful == 0 || (careful == 1 && vec_any(nan)); careful++) {
        for (ptrdiff_t z = 0; z < spans[0].count; z++) {
            for (ptrdiff_t y = 0; y < spans[1].count; y++) {
                const float *tap = x + z * spans[0].step + y * spans[1].step;
                for (ptrdiff_t i = 0; i < spans[2].count; i++, tap += spans[2].step) {
                    Vec sum = vec_zero(); // NaN if any is; then the window is done again
                    VEC_UNROLL
                    for (int v = 0; v < vectors; v++) {
                        Vec value =
                            vec_load_up_to(tap + (v < vectors - 1 ? v * VEC_LANES : last), lanes);
                        sum = v ? sum + value : value;
                        total[v] = is_mean   ? total[v] + value
                                   : careful ? vec_max(total[v], value)
                                             : vec_max_or_second(value, total[v]);
                    }
                    nan = is_mean ? nan : nan | vec_is_nan(sum);
                }
            }
        }
    }
    float count = (float)(spans[0].count * spans[1].count * spans[2].count);
    VEC_UNROLL
    for (int v = 0; v < vectors; v++) {
        vec_store_up_to(out + (v < vectors - 1 ? v * VEC_LANES : last),
                        is_mean ? total[v] / count : total[v], lanes);
    }
}

VEC_INLINE void pool_row(const PoolParams *p, float *out, const float *x, PoolSpan spans[3],
                         bool is_mean) {
    int channels = p->channels;
    for (int column = 0; column < p->output[2]; column++, out += p->out_stride) {
        spans[2] = pool_span(p, 2, column);
        spans[2].step *= p->in_stride;
        const float *corner = x + spans[2].first * p->in_stride;
        int c = 0;
        for (; c + 4 * VEC_LANES <= channels; c += 4 * VEC_LANES) {
            pool_channels(out + c, corner + c, spans, is_mean, 4, 3 * VEC_LANES, VEC_LANES);
        }
        int last = channels - c - VEC_LANES;
        if (last > 2 * VEC_LANES) {
            pool_channels(out + c, corner + c, spans, is_mean, 4, last, VEC_LANES);
        } else if (last > VEC_LANES) {
            pool_channels(out + c, corner + c, spans, is_mean, 3, last, VEC_LANES);
        } else if (last > 0) {
            pool_channels(out + c, corner + c, spans, is_mean, 2, last, VEC_LANES);
        } else if (channels < VEC_LANES) {
            pool_channels(out, corner, spans, is_mean, 1, 0, channels & (VEC_LANES - 1));
        } else if (c < channels) {
            pool_channels(out + c, corner + c, spans, is_mean, 1, last, VEC_LANES);
        }
    }
}

DEFINE_KERNEL(pool) {
    const PoolParams *p = call->params;
    ptrdiff_t line = (ptrdiff_t)p->input[2] * p->in_stride, plane = line * p->input[1];
    for (uint32_t task = call->begin; task < call->end; task++) {
        ptrdiff_t slab = task / p->output[1], image = slab / p->output[0];
        PoolSpan spans[3] = {pool_span(p, 0, slab % p->output[0]),
                             pool_span(p, 1, task % p->output[1])};
        const float *x = (const float *)call->buffers[0] +
                         (image * p->input[0] + spans[0].first) * plane + spans[1].first * line;
        float *out = (float *)call->buffers[1] + (ptrdiff_t)task * p->output[2] * p->out_stride;
        spans[0].step *= plane;
        spans[1].step *= line;
        if (p->is_mean) {
            pool_row(p, out, x, spans, true);
        } else {
            pool_row(p, out, x, spans, false);
        }
    }
    return KERNEL_OK;
}

VEC_END
