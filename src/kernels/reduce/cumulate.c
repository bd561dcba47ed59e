// Running reductions along one axis.
#include "kernels/kernel.h"
#include "kernels/reduce/combine.h"

VEC_BEGIN

// Along a contiguous row, with a wide total.
static void cumulate_row(const AxisParams *p, const char *x, char *out) {
    Wide room[WIDE_RUN], total = combine_identity(p->kind, p->type);
    int64_t bias = wide_order_bias(p->type);
    ptrdiff_t size = number_size(p->type), step = p->reverse ? -1 : 1;
    bool exclusive = p->exclusive;
    for (ptrdiff_t done = 0; done < p->size; done += WIDE_RUN) {
        ptrdiff_t count = p->size - done < WIDE_RUN ? p->size - done : WIDE_RUN;
        ptrdiff_t at = p->reverse ? p->size - done - count : done;
        const Wide *run = wide_load(p->type, x + at * size, room, count);
#define CUMULATE_LOOP(kind, is_real)                                                               \
    for (ptrdiff_t left = count, i = step < 0 ? count - 1 : 0; left > 0; left--, i += step) {      \
        Wide next = combine_wide(kind, is_real, bias, total, run[i]);                              \
        room[i] = exclusive ? total : next;                                                        \
        total = next;                                                                              \
    }
        COMBINE_DISPATCH(p->kind, number_is_real(p->type), CUMULATE_LOOP)
        wide_store(p->type, out + at * size, room, count);
    }
}

// Each row of the result comes from the one before it.
static void cumulate_columns(const AxisParams *p, const char *x, char *out, ptrdiff_t columns) {
    ptrdiff_t size = number_size(p->type), stride = p->inner * size;
    ptrdiff_t at = p->reverse ? (p->size - 1) * stride : 0, step = p->reverse ? -stride : stride;
    if (p->exclusive) {
        Wide identity = combine_identity(p->kind, p->type);
        for (ptrdiff_t c = 0; c < columns; c++) {
            wide_store(p->type, out + at + c * size, &identity, 1);
        }
    } else {
        memcpy(out + at, x + at, columns * size);
    }
    for (ptrdiff_t row = 1; row < p->size; row++, at += step) {
        combine_runs(p->kind, p->type, out + at + step, out + at,
                     x + at + (p->exclusive ? 0 : step), columns);
    }
}

DEFINE_KERNEL(cumulate) {
    const AxisParams *p = call->params;
    for (uint32_t task = call->begin; task < call->end; task++) {
        AxisTask part = axis_task(p, task);
        ptrdiff_t at = (part.outer * p->size * p->inner + part.column) * number_size(p->type);
        const char *x = (const char *)call->buffers[0] + at;
        char *out = (char *)call->buffers[1] + at;
        if (p->inner == 1 && p->kind != COMBINE_LOG_SUM_EXP) {
            cumulate_row(p, x, out);
        } else {
            cumulate_columns(p, x, out, part.columns);
        }
    }
    return KERNEL_OK;
}

// Buffers: the result. One task for each element.
DEFINE_KERNEL(iota) {
    const AxisParams *p = call->params;
    Number type = p->type;
    char *out = call->buffers[0];
    ptrdiff_t at = call->begin, end = call->end;
    for (; (type == NUMBER_F32 || type == NUMBER_I32) && at < end; at += VEC_LANES) {
        VecInt places = (VecInt)((VecUint)vec_iota() + (uint32_t)at);
        vec_store_up_to((float *)out + at, type == NUMBER_F32 ? vec_from_int(places) : (Vec)places,
                        end - at);
    }
    for (; at < end; at += WIDE_RUN) {
        Wide room[WIDE_RUN], *run = number_size(type) == 8 ? (Wide *)out + at : room;
        ptrdiff_t count = end - at < WIDE_RUN ? end - at : WIDE_RUN;
        VEC_PRAGMA(GCC unroll 2)
        for (ptrdiff_t i = 0; i < count; i++) {
            run[i].integer = at + i;
        }
        for (ptrdiff_t i = 0; type == NUMBER_F64 && i < count; i++) {
            run[i].real = (double)run[i].integer;
        }
        wide_store(type, out + at * number_size(type), run, count);
    }
    return KERNEL_OK;
}

VEC_END
