// Reductions along one axis. Long sums go in blocks, which keeps their rounding error small.
#include "kernels/kernel.h"
#include "kernels/reduce/combine.h"

VEC_BEGIN

enum { REDUCE_BLOCK_ROWS = 64, REDUCE_BLOCK_VECTORS = 256 };

VEC_INLINE Vec reduce_row(Combine kind, bool is_real, Vec identity, const float *x,
                          ptrdiff_t size) {
    Vec total = identity;
    ptrdiff_t at = 0;
    while (at + 4 * VEC_LANES <= size) {
        Vec parts[4] = {identity, identity, identity, identity};
        for (int i = 0; i < REDUCE_BLOCK_VECTORS && at + 4 * VEC_LANES <= size; i += 4) {
            VEC_UNROLL
            for (int v = 0; v < 4; v++, at += VEC_LANES) {
                parts[v] = combine_vectors(kind, is_real, parts[v], vec_load(x + at));
            }
        }
        Vec block =
            combine_vectors(kind, is_real, combine_vectors(kind, is_real, parts[0], parts[1]),
                            combine_vectors(kind, is_real, parts[2], parts[3]));
        total = combine_vectors(kind, is_real, total, block);
    }
    for (; at + VEC_LANES <= size; at += VEC_LANES) {
        total = combine_vectors(kind, is_real, total, vec_load(x + at));
    }
    if (at < size) {
        int left = (int)(size - at);
        Vec last = vec_select(vec_first_lanes(left), vec_load_part(x + at, left), identity);
        total = combine_vectors(kind, is_real, total, last);
    }
    VEC_UNROLL
    for (int distance = VEC_LANES / 2; distance > 0; distance /= 2) {
        total = combine_vectors(kind, is_real, total, vec_swap_lanes(total, distance));
    }
    return total;
}

VEC_INLINE void reduce_strip(Combine kind, bool is_real, Vec identity, Vec *totals, const float *x,
                             ptrdiff_t rows, ptrdiff_t stride, int vectors, ptrdiff_t lanes) {
    Vec parts[4] = {identity, identity, identity, identity};
    for (ptrdiff_t row = 0; row < rows; row++, x += stride) {
        VEC_UNROLL
        for (int v = 0; v < vectors; v++) {
            parts[v] =
                combine_vectors(kind, is_real, parts[v], vec_load_up_to(x + v * VEC_LANES, lanes));
        }
    }
    VEC_UNROLL
    for (int v = 0; v < vectors; v++) {
        totals[v] = combine_vectors(kind, is_real, totals[v], parts[v]);
    }
}

VEC_INLINE void reduce_columns(Combine kind, bool is_real, Vec identity, const AxisParams *p,
                               const float *x, float *out, ptrdiff_t columns) {
    Vec totals[AXIS_TASK_COLUMNS / VEC_LANES];
    for (ptrdiff_t c = 0; c < columns; c += VEC_LANES) {
        totals[c / VEC_LANES] = identity;
    }
    // Rows that lie far apart are taken a few at a time, so that the prefetcher can follow them.
    ptrdiff_t block = p->inner > AXIS_TASK_COLUMNS / 4 ? REDUCE_BLOCK_ROWS / 8 : REDUCE_BLOCK_ROWS;
    for (ptrdiff_t row = 0; row < p->size; row += block) {
        ptrdiff_t rows = p->size - row < block ? p->size - row : block, c = 0;
        const float *top = x + row * p->inner;
        for (; c + 4 * VEC_LANES <= columns; c += 4 * VEC_LANES) {
            reduce_strip(kind, is_real, identity, totals + c / VEC_LANES, top + c, rows, p->inner,
                         4, VEC_LANES);
        }
        for (; c < columns; c += VEC_LANES) {
            reduce_strip(kind, is_real, identity, totals + c / VEC_LANES, top + c, rows, p->inner,
                         1, columns - c);
        }
    }
    for (ptrdiff_t c = 0; c < columns; c += VEC_LANES) {
        Vec total = totals[c / VEC_LANES];
        vec_store_up_to(out + c, p->divisor ? total / (float)p->divisor : total, columns - c);
    }
}

VEC_INLINE void reduce_lanes(const KernelCall *call, Combine kind, bool is_real) {
    const AxisParams *p = call->params;
    Wide start = combine_identity(kind, is_real ? NUMBER_F32 : NUMBER_I32);
    Vec identity =
        is_real ? vec_splat((float)start.real) : (Vec)vec_int_splat((int32_t)start.integer);
    const float *x = call->buffers[0];
    float *out = call->buffers[1];
    for (ptrdiff_t row = call->begin; p->inner == 1 && row < (ptrdiff_t)call->end; row++) {
        Vec total = reduce_row(kind, is_real, identity, x + row * p->size, p->size);
        vec_store_part(out + row, p->divisor ? total / (float)p->divisor : total, 1);
    }
    for (uint32_t task = call->begin; p->inner > 1 && task < call->end; task++) {
        AxisTask part = axis_task(p, task);
        reduce_columns(kind, is_real, identity, p,
                       x + part.outer * p->size * p->inner + part.column,
                       out + part.outer * p->inner + part.column, part.columns);
    }
}

WIDE_LOOPS static Wide reduce_wide_row(const AxisParams *p, const char *x) {
    Wide room[WIDE_RUN], total = combine_identity(p->kind, p->type);
    int64_t bias = wide_order_bias(p->type);
    for (ptrdiff_t at = 0; at < p->size; at += WIDE_RUN) {
        ptrdiff_t count = p->size - at < WIDE_RUN ? p->size - at : WIDE_RUN;
        const Wide *run = wide_load(p->type, x + at * number_size(p->type), room, count);
#define REDUCE_LOOP(kind, is_real)                                                                 \
    for (ptrdiff_t i = 0; i < count; i++) {                                                        \
        total = combine_wide(kind, is_real, bias, total, run[i]);                                  \
    }
        COMBINE_DISPATCH(p->kind, number_is_real(p->type), REDUCE_LOOP)
    }
    return total;
}

// Sums, which wrap, and extremes of bytes. `flip` makes every extreme an unsigned maximum.
WIDE_LOOPS static void reduce_bytes(const AxisParams *p, const uint8_t *restrict x,
                                    uint8_t *restrict out, ptrdiff_t columns) {
    bool sums = p->kind == COMBINE_SUM;
    uint8_t flip =
                sums ? 0 : (p->type == NUMBER_I8 ? 0x80 : 0) ^ (p->kind == COMBINE_MIN ? 0xff : 0),
            total = 0;
    ptrdiff_t size = p->size, stride = p->inner;
    memset(out, 0, columns);
    if (stride == 1 && sums) {
        for (ptrdiff_t i = 0; i < size; i++) {
            total += x[i];
        }
    } else if (stride == 1) {
        for (ptrdiff_t i = 0; i < size; i++) {
            uint8_t value = x[i] ^ flip;
            total = value > total ? value : total;
        }
    }
    out[0] = total;
    for (ptrdiff_t row = 0; stride > 1 && row < size; row++, x += stride) {
        for (ptrdiff_t c = 0; c < columns; c++) {
            uint8_t value = x[c] ^ flip, larger = value > out[c] ? value : out[c];
            out[c] = sums ? (uint8_t)(out[c] + value) : larger;
        }
    }
    for (ptrdiff_t c = 0; c < columns; c++) {
        out[c] = (out[c] ^ flip) & (p->type == NUMBER_BOOL ? 1 : 0xff);
    }
}

static void reduce_wide(const AxisParams *p, const char *x, char *out, ptrdiff_t columns) {
    Wide totals[AXIS_TASK_COLUMNS], room[AXIS_TASK_COLUMNS];
    bool is_extreme = p->kind == COMBINE_MIN || p->kind == COMBINE_MAX;
    if (number_size(p->type) == 1 &&
        (is_extreme || (p->kind == COMBINE_SUM && p->type != NUMBER_BOOL))) {
        reduce_bytes(p, (const uint8_t *)x, (uint8_t *)out, columns);
        return;
    }
    if (p->inner == 1) {
        totals[0] = reduce_wide_row(p, x);
    } else {
        for (ptrdiff_t c = 0; c < columns; c++) {
            totals[c] = combine_identity(p->kind, p->type);
        }
        for (ptrdiff_t row = 0; row < p->size; row++, x += p->inner * number_size(p->type)) {
            combine_wide_runs(p->kind, p->type, totals, totals,
                              wide_load(p->type, x, room, columns), columns);
        }
    }
    for (ptrdiff_t c = 0; p->divisor && c < columns; c++) {
        if (number_is_real(p->type)) {
            totals[c].real /= p->divisor;
        } else if (p->type == NUMBER_U64) {
            totals[c].natural /= (uint32_t)p->divisor;
        } else {
            totals[c].integer /= p->divisor;
        }
    }
    wide_store(p->result_type, out, totals, columns);
}

DEFINE_KERNEL(reduce) {
    const AxisParams *p = call->params;
    if (p->type == NUMBER_F32 || (p->type == NUMBER_I32 && p->kind != COMBINE_MEAN)) {
#define REDUCE_LANES(kind, is_real) reduce_lanes(call, kind, is_real)
        COMBINE_DISPATCH(p->kind, p->type == NUMBER_F32, REDUCE_LANES)
        return KERNEL_OK;
    }
    for (uint32_t task = call->begin; task < call->end; task++) {
        AxisTask part = axis_task(p, task);
        reduce_wide(p,
                    (const char *)call->buffers[0] +
                        (part.outer * p->size * p->inner + part.column) * number_size(p->type),
                    (char *)call->buffers[1] +
                        (part.outer * p->inner + part.column) * number_size(p->result_type),
                    part.columns);
    }
    return KERNEL_OK;
}

VEC_END
