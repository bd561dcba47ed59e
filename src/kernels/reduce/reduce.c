// Reductions along one axis. Long sums go in blocks, which keeps their rounding error small.
#include "kernels/kernel.h"
#include "kernels/reduce/combine.h"

VEC_BEGIN

enum { REDUCE_BLOCK_ROWS = 64, REDUCE_BLOCK_VECTORS = 256 };

// Elements of x from `at` on, times those of y if there is one.
VEC_INLINE Vec reduce_terms(bool is_real, const float *x, const float *y, ptrdiff_t at, int lanes) {
    Vec terms = vec_load_up_to(x + at, lanes);
    return y ? combine_vectors(COMBINE_PRODUCT, is_real, terms, vec_load_up_to(y + at, lanes))
             : terms;
}

VEC_INLINE Vec reduce_row(Combine kind, bool is_real, Vec identity, const float *x, const float *y,
                          ptrdiff_t size) {
    Vec total = identity;
    ptrdiff_t at = 0;
    while (at + 4 * VEC_LANES <= size) {
        Vec parts[4] = {identity, identity, identity, identity};
        for (int i = 0; i < REDUCE_BLOCK_VECTORS && at + 4 * VEC_LANES <= size; i += 4) {
            VEC_UNROLL
            for (int v = 0; v < 4; v++, at += VEC_LANES) {
                parts[v] = combine_vectors(kind, is_real, parts[v],
                                           reduce_terms(is_real, x, y, at, VEC_LANES));
            }
        }
        Vec block =
            combine_vectors(kind, is_real, combine_vectors(kind, is_real, parts[0], parts[1]),
                            combine_vectors(kind, is_real, parts[2], parts[3]));
        total = combine_vectors(kind, is_real, total, block);
    }
    for (; at + VEC_LANES <= size; at += VEC_LANES) {
        total = combine_vectors(kind, is_real, total, reduce_terms(is_real, x, y, at, VEC_LANES));
    }
    if (at < size) {
        int left = (int)(size - at);
        Vec last =
            vec_select(vec_first_lanes(left), reduce_terms(is_real, x, y, at, left), identity);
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

// The result goes to `totals`.
VEC_INLINE void reduce_columns(Combine kind, bool is_real, Vec identity, Vec *totals,
                               const float *x, ptrdiff_t size, ptrdiff_t stride,
                               ptrdiff_t columns) {
    for (ptrdiff_t c = 0; c < columns; c += VEC_LANES) {
        totals[c / VEC_LANES] = identity;
    }
    // Rows that lie far apart are taken a few at a time, so that the prefetcher can follow them.
    ptrdiff_t block = stride > AXIS_TASK_COLUMNS / 4 ? REDUCE_BLOCK_ROWS / 8 : REDUCE_BLOCK_ROWS;
    for (ptrdiff_t row = 0; row < size; row += block) {
        ptrdiff_t rows = size - row < block ? size - row : block, c = 0;
        const float *top = x + row * stride;
        for (; c + 4 * VEC_LANES <= columns; c += 4 * VEC_LANES) {
            reduce_strip(kind, is_real, identity, totals + c / VEC_LANES, top + c, rows, stride, 4,
                         VEC_LANES);
        }
        for (; c < columns; c += VEC_LANES) {
            reduce_strip(kind, is_real, identity, totals + c / VEC_LANES, top + c, rows, stride, 1,
                         columns - c);
        }
    }
}

static __attribute__((noinline)) void reduce_any_columns(const AxisParams *p, Vec identity,
                                                         Vec *totals, const float *x,
                                                         ptrdiff_t size, ptrdiff_t stride,
                                                         ptrdiff_t columns) {
#define REDUCE_COLUMNS(kind, is_real)                                                              \
    reduce_columns(kind, is_real, identity, totals, x, size, stride, columns)
    COMBINE_DISPATCH(p->kind, p->type == NUMBER_F32, REDUCE_COLUMNS)
}

static void reduce_finish(const AxisParams *p, float *out, const Vec *totals, ptrdiff_t columns) {
    for (ptrdiff_t c = 0; c < columns; c += VEC_LANES) {
        Vec total = totals[c / VEC_LANES];
        vec_store_up_to(out + c, p->divisor ? total / (float)p->divisor : total, columns - c);
    }
}

// Many rows of a few columns, such as pixels, are first taken as fewer and wider rows.
static void reduce_down(const AxisParams *p, Vec identity, const float *x, float *out,
                        ptrdiff_t columns) {
    enum { JOINED = 32 };
    Vec totals[AXIS_TASK_COLUMNS / VEC_LANES], folded[2 * JOINED * REDUCE_SHORT / VEC_LANES];
    ptrdiff_t size = p->size, rest = size % JOINED;
    if (p->inner < REDUCE_SHORT && size >= 4 * JOINED) {
        reduce_any_columns(p, identity, folded, x, size / JOINED, JOINED * columns,
                           JOINED * columns);
        memcpy((float *)folded + JOINED * columns, x + (size - rest) * columns,
               rest * columns * sizeof(float));
        x = (const float *)folded;
        size = JOINED + rest;
    }
    reduce_any_columns(p, identity, totals, x, size, p->inner, columns);
    reduce_finish(p, out, totals, columns);
}

// Short rows are turned into columns, a run of them at a time.
static void reduce_short_rows(const KernelCall *call, Vec identity) {
    enum { RUN = 128 };
    const AxisParams *p = call->params;
    float turned[REDUCE_SHORT * RUN];
    Vec totals[RUN / VEC_LANES];
    for (ptrdiff_t row = call->begin, size = p->size; row < (ptrdiff_t)call->end; row += RUN) {
        ptrdiff_t count = call->end - row < RUN ? call->end - row : RUN;
        combine_turn_rows(turned, RUN, (const float *)call->buffers[0] + row * size, count, size);
        reduce_any_columns(p, identity, totals, turned, size, RUN, count);
        reduce_finish(p, (float *)call->buffers[1] + row, totals, count);
    }
}

VEC_INLINE void reduce_rows(const KernelCall *call, Combine kind, bool is_real, Vec identity,
                            bool multiplies) {
    const AxisParams *p = call->params;
    const float *x = call->buffers[0];
    float *out = call->buffers[1];
    for (ptrdiff_t row = call->begin; row < (ptrdiff_t)call->end; row++) {
        const float *y = multiplies ? (const float *)call->buffers[2] + row * p->size : NULL;
        Vec total = reduce_row(kind, is_real, identity, x + row * p->size, y, p->size);
        vec_store_part(out + row, p->divisor ? total / (float)p->divisor : total, 1);
    }
}

static void reduce_lanes(const KernelCall *call) {
    const AxisParams *p = call->params;
    Wide start = combine_identity(p->kind, p->type);
    Vec identity = p->type == NUMBER_F32 ? vec_splat((float)start.real)
                                         : (Vec)vec_int_splat((int32_t)start.integer);
    if (p->inner == 1 && p->size < REDUCE_SHORT) {
        reduce_short_rows(call, identity);
    } else if (p->multiplies && p->type == NUMBER_F32) {
        reduce_rows(call, COMBINE_SUM, true, identity, true);
    } else if (p->multiplies) {
        reduce_rows(call, COMBINE_SUM, false, identity, true);
    } else if (p->inner == 1) {
#define REDUCE_ROWS(kind, is_real) reduce_rows(call, kind, is_real, identity, false)
        COMBINE_DISPATCH(p->kind, p->type == NUMBER_F32, REDUCE_ROWS)
    }
    for (uint32_t task = call->begin; p->inner > 1 && task < call->end; task++) {
        AxisTask part = axis_task(p, task);
        reduce_down(p, identity,
                    (const float *)call->buffers[0] + part.outer * p->size * p->inner + part.column,
                    (float *)call->buffers[1] + part.outer * p->inner + part.column, part.columns);
    }
}

// A long row is first folded in runs and halves, since one total would wait for itself.
WIDE_LOOPS static Wide reduce_wide_row(const AxisParams *p, const char *x) {
    enum { FEW = 8 };
    Wide room[WIDE_RUN], parts[WIDE_RUN], total = combine_identity(p->kind, p->type);
    int64_t bias = wide_order_bias(p->type);
    ptrdiff_t count = p->size < WIDE_RUN ? p->size : WIDE_RUN;
    const Wide *run = wide_load(p->type, x, parts, count);
    for (ptrdiff_t at = WIDE_RUN; at < p->size; at += WIDE_RUN, run = parts) {
        ptrdiff_t more = p->size - at < WIDE_RUN ? p->size - at : WIDE_RUN;
        if (run != parts) {
            memcpy(parts, run, sizeof parts);
        }
        combine_wide_runs(p->kind, p->type, parts, parts,
                          wide_load(p->type, x + at * number_size(p->type), room, more), more);
    }
    for (; count > FEW && count % 2 == 0; count /= 2, run = parts) {
        combine_wide_runs(p->kind, p->type, parts, run, run + count / 2, count / 2);
    }
#define REDUCE_LOOP(kind, is_real)                                                                 \
    for (ptrdiff_t i = 0; i < count; i++) {                                                        \
        total = combine_wide(kind, is_real, bias, total, run[i]);                                  \
    }
    COMBINE_DISPATCH(p->kind, number_is_real(p->type), REDUCE_LOOP)
    return total;
}

// The sum, which wraps, or an extreme of a row of bytes.
WIDE_LOOPS static uint8_t reduce_byte_row(const AxisParams *p, const uint8_t *x) {
    uint8_t flip = combine_byte_flip(p->kind, p->type), total = 0;
    if (p->kind == COMBINE_SUM) {
        for (ptrdiff_t i = 0; i < p->size; i++) {
            total += x[i];
        }
        return total;
    }
    for (ptrdiff_t i = 0; i < p->size; i++) {
        uint8_t value = x[i] ^ flip;
        total = value > total ? value : total;
    }
    return total ^ flip;
}

// How many rows of a few columns to take as one: a power of two, for up to `most` elements.
VEC_INLINE ptrdiff_t reduce_joined_rows(const AxisParams *p, ptrdiff_t most) {
    ptrdiff_t joined = 1;
    while (2 * joined * p->inner <= most && 2 * joined <= p->size) {
        joined *= 2;
    }
    return joined;
}

static void reduce_bytes(const AxisParams *p, const uint8_t *x, uint8_t *out, ptrdiff_t columns) {
    if (p->inner == 1) {
        *out = reduce_byte_row(p, x);
        return;
    }
    uint8_t totals[AXIS_TASK_COLUMNS];
    ptrdiff_t joined = reduce_joined_rows(p, AXIS_TASK_COLUMNS);
    memcpy(totals, x, joined * columns);
    for (ptrdiff_t row = joined; row < p->size; row += joined) {
        ptrdiff_t rows = p->size - row < joined ? p->size - row : joined;
        combine_byte_runs(p->kind, p->type, totals, totals, x + row * p->inner, rows * columns);
    }
    while (joined /= 2) {
        combine_byte_runs(p->kind, p->type, totals, totals, totals + joined * columns,
                          joined * columns);
    }
    memcpy(out, totals, columns);
}

static void reduce_wide_columns(const AxisParams *p, const char *x, Wide *totals,
                                ptrdiff_t columns) {
    Wide room[AXIS_TASK_COLUMNS], identity = combine_identity(p->kind, p->type);
    ptrdiff_t joined = reduce_joined_rows(p, WIDE_RUN);
    for (ptrdiff_t c = 0; c < joined * columns; c++) {
        totals[c] = identity;
    }
    for (ptrdiff_t row = 0; row < p->size; row += joined) {
        ptrdiff_t count = (p->size - row < joined ? p->size - row : joined) * columns;
        const Wide *run =
            wide_load(p->type, x + row * p->inner * number_size(p->type), room, count);
        combine_wide_runs(p->kind, p->type, totals, totals, run, count);
    }
    while (joined /= 2) {
        combine_wide_runs(p->kind, p->type, totals, totals, totals + joined * columns,
                          joined * columns);
    }
}

static void reduce_wide(const AxisParams *p, const char *x, char *out, ptrdiff_t columns) {
    Wide totals[AXIS_TASK_COLUMNS];
    if (combine_takes_bytes(p->kind, p->type) && p->kind != COMBINE_PRODUCT && p->size > 0) {
        reduce_bytes(p, (const uint8_t *)x, (uint8_t *)out, columns);
        return;
    }
    if (p->inner == 1) {
        totals[0] = reduce_wide_row(p, x);
    } else {
        reduce_wide_columns(p, x, totals, columns);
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
        reduce_lanes(call);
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
