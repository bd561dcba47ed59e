// Softmax and layer normalisation of float rows. Either may write over its input.
#include "kernels/kernel.h"
#include "kernels/reduce/params.h"
#include "kernels/vec_math.h"

VEC_BEGIN

VEC_INLINE Vec normalize_spread_sum(Vec x) {
    VEC_UNROLL
    for (int distance = VEC_LANES / 2; distance > 0; distance /= 2) {
        x += vec_swap_lanes(x, distance);
    }
    return x;
}

VEC_INLINE void softmax_rows(const RowParams *p, const float *x, float *out, int rows) {
    ptrdiff_t in = p->in_stride, to = p->out_stride, whole = p->width / VEC_LANES * VEC_LANES;
    int left = p->width % VEC_LANES;
    bool is_log = p->is_log;
    Vec largest[NORMALIZE_ROWS], sum[NORMALIZE_ROWS], last[NORMALIZE_ROWS];
    VEC_UNROLL
    for (int r = 0; r < rows; r++) {
        Vec tail = left ? vec_load_part(x + r * in + whole, left) : vec_zero();
        largest[r] = last[r] = vec_select(vec_first_lanes(left), tail, vec_splat(-VEC_INFINITY));
    }
    for (ptrdiff_t c = 0; c < whole; c += VEC_LANES) {
        VEC_UNROLL
        for (int r = 0; r < rows; r++) {
            largest[r] = vec_max_or_second(vec_load(x + r * in + c), largest[r]);
        }
    }
    VEC_UNROLL
    for (int r = 0; r < rows; r++) {
        VEC_UNROLL
        for (int distance = VEC_LANES / 2; distance > 0; distance /= 2) {
            largest[r] = vec_max_or_second(vec_swap_lanes(largest[r], distance), largest[r]);
        }
        last[r] -= largest[r];
        sum[r] = left ? vec_exp_negative(last[r]) : vec_zero();
        last[r] = is_log ? last[r] : sum[r];
    }
    for (ptrdiff_t c = 0; c < whole; c += VEC_LANES) {
        VEC_UNROLL
        for (int r = 0; r < rows; r++) {
            Vec shifted = vec_load(x + r * in + c) - largest[r], power = vec_exp_negative(shifted);
            vec_store(out + r * to + c, is_log ? shifted : power);
            sum[r] += power;
        }
    }
    VEC_UNROLL
    for (int r = 0; r < rows; r++) {
        Vec total = normalize_spread_sum(sum[r]);
        Vec scale = is_log ? vec_splat(1) : 1 / total,
            shift = is_log ? -vec_log(total) : vec_zero();
        for (ptrdiff_t c = 0; c < whole; c += VEC_LANES) {
            vec_store(out + r * to + c, vec_fma(vec_load(out + r * to + c), scale, shift));
        }
        vec_store_part(out + r * to + whole, vec_fma(last[r], scale, shift), left);
    }
}

// The variance is taken about the mean, in a second pass, so that a large mean does no harm.
VEC_INLINE void norm_rows(const RowParams *p, const float *x, float *out, const float *scale,
                          const float *offset, int rows) {
    ptrdiff_t in = p->in_stride, to = p->out_stride, whole = p->width / VEC_LANES * VEC_LANES;
    int left = p->width % VEC_LANES;
    Vec mean[NORMALIZE_ROWS], factor[NORMALIZE_ROWS], last[NORMALIZE_ROWS];
    VEC_UNROLL
    for (int r = 0; r < rows; r++) {
        mean[r] = last[r] = left ? vec_load_part(x + r * in + whole, left) : vec_zero();
    }
    for (ptrdiff_t c = 0; c < whole; c += VEC_LANES) {
        VEC_UNROLL
        for (int r = 0; r < rows; r++) {
            mean[r] += vec_load(x + r * in + c);
        }
    }
    VEC_UNROLL
    for (int r = 0; r < rows; r++) {
        mean[r] = normalize_spread_sum(mean[r]) / (float)p->width;
        last[r] = vec_select(vec_first_lanes(left), last[r] - mean[r], vec_zero());
        factor[r] = last[r] * last[r];
    }
    for (ptrdiff_t c = 0; c < whole; c += VEC_LANES) {
        VEC_UNROLL
        for (int r = 0; r < rows; r++) {
            Vec centred = vec_load(x + r * in + c) - mean[r];
            factor[r] = vec_fma(centred, centred, factor[r]);
        }
    }
    VEC_UNROLL
    for (int r = 0; r < rows; r++) {
        factor[r] = 1 / vec_sqrt(normalize_spread_sum(factor[r]) / (float)p->width + p->epsilon);
    }
    for (ptrdiff_t c = 0; c < whole; c += VEC_LANES) {
        Vec gain = vec_load(scale + c), bias = vec_load(offset + c);
        VEC_UNROLL
        for (int r = 0; r < rows; r++) {
            Vec unit = (vec_load(x + r * in + c) - mean[r]) * factor[r];
            vec_store(out + r * to + c, vec_fma(unit, gain, bias));
        }
    }
    if (left) {
        Vec gain = vec_load_part(scale + whole, left), bias = vec_load_part(offset + whole, left);
        VEC_UNROLL
        for (int r = 0; r < rows; r++) {
            vec_store_part(out + r * to + whole, vec_fma(last[r] * factor[r], gain, bias), left);
        }
    }
}

VEC_INLINE KernelFault normalize_tasks(const KernelCall *call, bool is_softmax) {
    const RowParams *p = call->params;
    for (ptrdiff_t task = call->begin; task < (ptrdiff_t)call->end; task++) {
        bool grouped = task < p->groups;
        ptrdiff_t row = task + (NORMALIZE_ROWS - 1) * (grouped ? task : p->groups);
        const float *x = (const float *)call->buffers[0] + row * p->in_stride;
        float *out = (float *)call->buffers[1] + row * p->out_stride;
        if (is_softmax && grouped) {
            softmax_rows(p, x, out, NORMALIZE_ROWS);
        } else if (is_softmax) {
            softmax_rows(p, x, out, 1);
        } else if (grouped) {
            norm_rows(p, x, out, call->buffers[2], call->buffers[3], NORMALIZE_ROWS);
        } else {
            norm_rows(p, x, out, call->buffers[2], call->buffers[3], 1);
        }
    }
    return KERNEL_OK;
}

DEFINE_KERNEL(softmax) {
    return normalize_tasks(call, true);
}

DEFINE_KERNEL(norm) {
    return normalize_tasks(call, false);
}

VEC_END
