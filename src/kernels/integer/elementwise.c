// Conversions between floats and quantised integers, tables, and arithmetic on two tensors.
#include "kernels/integer/row_scale.h"
#include "kernels/integer/runs.h"

VEC_BEGIN

// The elements of a call's tasks, in a dense run of `count`.
VEC_INLINE ptrdiff_t run_end(const KernelCall *call, int32_t count) {
    int64_t end = (int64_t)call->end * INTEGER_RUN;
    return end < count ? (ptrdiff_t)end : count;
}

// Rounds x / factor, or else x * factor + offset.
VEC_INLINE void quantize_run(char *out, const float *x, bool divide, float factor, float offset,
                             const IntegerRange *range, ptrdiff_t count) {
    enum { PIECE = 8 * IVEC_BYTES };
    int32_t values[PIECE];
    for (ptrdiff_t start = 0; start < count; start += PIECE) {
        ptrdiff_t length = count - start < PIECE ? count - start : PIECE;
        for (ptrdiff_t i = 0; i < length; i += VEC_LANES) {
            Vec value = vec_load_up_to(x + start + i, length - i);
            vec_int_store(values + i,
                          ivec_round(divide ? value / factor : value * factor + offset));
        }
        ivec_store_run(out + start * integer_size(range->type), values, range, length);
    }
}

DEFINE_KERNEL(integer_quantize) {
    const IntegerConvertParams *p = call->params;
    ptrdiff_t first = (ptrdiff_t)call->begin * INTEGER_RUN;
    quantize_run((char *)call->buffers[1] + first * integer_size(p->range.type),
                 (const float *)call->buffers[0] + first, true, p->scale, 0, &p->range,
                 run_end(call, p->count) - first);
    return KERNEL_OK;
}

DEFINE_KERNEL(integer_dequantize) {
    const IntegerConvertParams p = *(const IntegerConvertParams *)call->params;
    const char *x = call->buffers[0];
    float *out = call->buffers[1];
    for (ptrdiff_t i = (ptrdiff_t)call->begin * INTEGER_RUN, end = run_end(call, p.count); i < end;
         i += VEC_LANES) {
        VecInt stored = ivec_widen_up_to(x + i * integer_size(p.range.type), p.range.type, end - i);
        vec_store_up_to(out + i, vec_from_int(stored - p.range.zero) * p.scale, end - i);
    }
    return KERNEL_OK;
}

DEFINE_KERNEL(integer_quantize_rows) {
    const IntegerRowsParams *p = call->params;
    const ptrdiff_t length = p->length;
    for (ptrdiff_t row = call->begin; row < (ptrdiff_t)call->end; row++) {
        const float *x = (const float *)call->buffers[0] + row * length;
        Vec low = vec_zero();
        Vec high = vec_zero();
        Vec poison = vec_zero();
        for (ptrdiff_t i = 0; i < length; i += VEC_LANES) {
            Vec value = vec_load_up_to(x + i, length - i);
            low = vec_min_or_second(value, low);
            high = vec_max_or_second(value, high);
            poison = (Vec)((VecInt)poison | (VecInt)(value * 0.0F));
        }
        float factor;
        IntegerRowScale scale = row_scale(vec_smallest(low), vec_largest(high),
                                          !vec_any(vec_is_nan(poison)), p->symmetric, &factor);
        ((IntegerRowScale *)call->buffers[2])[row] = scale;
        IntegerRange range = {INTEGER_I8, 0, p->symmetric ? -127 : -128, 127};
        quantize_run((char *)call->buffers[1] + row * length, x, false, factor, scale.zero, &range,
                     length);
    }
    return KERNEL_OK;
}

VEC_INLINE void lookup_each(char *out, const void *x, const char *table, size_t index_size,
                            size_t entry_size, ptrdiff_t first, ptrdiff_t end) {
    for (ptrdiff_t i = first; i < end; i++) {
        size_t index = index_size == 1 ? ((const uint8_t *)x)[i] : ((const uint16_t *)x)[i];
        memcpy(out + (size_t)i * entry_size, table + index * entry_size, entry_size);
    }
}

DEFINE_KERNEL(integer_lookup) {
    const IntegerLookupParams *p = call->params;
    const uint8_t *x = call->buffers[0];
    char *out = call->buffers[1];
    ptrdiff_t first = (ptrdiff_t)call->begin * INTEGER_RUN;
    ptrdiff_t end = run_end(call, p->count);
    if (p->flip >= 0) {
        VecInt flip = ivec_splat_byte(p->flip);
        for (ptrdiff_t i = first; i < end; i += IVEC_BYTES) {
            ivec_store_up_to(out + i, ivec_load_up_to(x + i, end - i) ^ flip, end - i);
        }
    } else if (p->index_size == 1 && p->entry_size == 1) {
        lookup_run((uint8_t *)out + first, x + first, call->buffers[2], end - first);
    } else if (p->entry_size == 1) {
        lookup_each(out, x, call->buffers[2], 2, 1, first, end);
    } else if (p->entry_size == 2) {
        lookup_each(out, x, call->buffers[2], (size_t)p->index_size, 2, first, end);
    } else {
        lookup_each(out, x, call->buffers[2], (size_t)p->index_size, 4, first, end);
    }
    return KERNEL_OK;
}

// `bytes` of a pattern that repeats, from `start` on.
static const char *binary_repeat(char *room, const char *pattern, size_t period, size_t start,
                                 size_t bytes) {
    start %= period;
    memcpy(room, pattern, period);
    for (size_t filled = period, end = start + bytes; filled < end; filled *= 2) {
        memcpy(room + filled, room, filled < end - filled ? filled : end - filled);
    }
    return room + start;
}

DEFINE_KERNEL(integer_binary) {
    int16_t room[INTEGER_RUN + INTEGER_MAX_PERIOD];
    const IntegerBinaryParams *p = call->params;
    uint32_t runs = ((uint32_t)p->length - 1) / INTEGER_RUN + 1;
    ptrdiff_t size = integer_size(p->recipe.type);
    for (uint32_t task = call->begin; task < call->end; task++) {
        ptrdiff_t start = (ptrdiff_t)(task % runs) * INTEGER_RUN;
        ptrdiff_t count = p->length - start < INTEGER_RUN ? p->length - start : INTEGER_RUN;
        uint32_t row = task / runs;
        char *out = (char *)call->buffers[2] +
                    ((ptrdiff_t)row * p->length + start) * integer_size(p->recipe.range.type);
        const char *x =
            (const char *)call->buffers[0] + (p->x_period ? 0 : start * p->x_step * size);
        const char *y =
            (const char *)call->buffers[1] + (p->y_period ? 0 : start * p->y_step * size);
        for (int axis = p->outer_rank - 1; axis >= 0; axis--) {
            ptrdiff_t index = row % (uint32_t)p->dims[axis];
            row /= (uint32_t)p->dims[axis];
            x += index * p->x_strides[axis] * size;
            y += index * p->y_strides[axis] * size;
        }
        if (p->x_period || p->y_period) {
            const char **repeated = p->x_period ? &x : &y;
            *repeated =
                binary_repeat((char *)room, *repeated, (size_t)((p->x_period + p->y_period) * size),
                              (size_t)(start * size), (size_t)(count * size));
        }
        if (p->x_step && p->y_step) {
            binary_run(&p->recipe, out, x, y, count);
        } else {
            binary_exact_run(&p->recipe, out, x, p->x_step, y, p->y_step, count);
        }
    }
    return KERNEL_OK;
}

VEC_END
