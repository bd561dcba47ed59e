// Matrix products of float64 and integers: each row of the result is a sum of rows of y.
#include "kernels/product/wide_dot.h"

#include "kernels/kernel.h"
#include "kernels/wide.h"

VEC_BEGIN

#define WIDE_DOT_ROW(Type)                                                                         \
    do {                                                                                           \
        const Type *x = (const Type *)buffers[0] + x_at, *y = (const Type *)buffers[1] + y_at;     \
        Type *restrict out = (Type *)buffers[3] + row * p->result_stride;                          \
        ptrdiff_t k = 0;                                                                           \
        for (ptrdiff_t c = 0; c < columns; c++) {                                                  \
            out[c] = ((const Type *)buffers[2])[c * p->bias_step];                                 \
        }                                                                                          \
        for (; k + 4 <= depth; k += 4, y += 4 * down) {                                            \
            Type f[4] = {x[k * along], x[(k + 1) * along], x[(k + 2) * along],                     \
                         x[(k + 3) * along]};                                                      \
            for (ptrdiff_t c = 0; c < columns; c++) {                                              \
                out[c] += (f[0] * y[c] + f[1] * y[c + down]) +                                     \
                          (f[2] * y[c + 2 * down] + f[3] * y[c + 3 * down]);                       \
            }                                                                                      \
        }                                                                                          \
        for (; k < depth; k++, y += down) {                                                        \
            for (ptrdiff_t c = 0; c < columns; c++) {                                              \
                out[c] += x[k * along] * y[c];                                                     \
            }                                                                                      \
        }                                                                                          \
    } while (0)

WIDE_LOOPS static void wide_dot_row(const WideDotParams *p, void *const *buffers, ptrdiff_t row,
                                    ptrdiff_t x_at, ptrdiff_t y_at) {
    ptrdiff_t depth = p->depth, columns = p->columns, along = p->x_step, down = p->y_step;
    if (p->type == NUMBER_F64) {
        WIDE_DOT_ROW(double);
    } else {
        WIDE_DOT_ROW(uint64_t);
    }
}

// Where a row of the result finds its factors.
typedef struct WideDotRow {
    ptrdiff_t x_at, y_at;
} WideDotRow;

static WideDotRow wide_dot_locate(const WideDotParams *p, uint32_t row) {
    WideDotRow found = {0};
    for (int axis = p->rank - 1; axis >= 0; row /= p->axes[axis--].size) {
        found.x_at += (ptrdiff_t)(row % p->axes[axis].size) * p->axes[axis].x_step;
        found.y_at += (ptrdiff_t)(row % p->axes[axis].size) * p->axes[axis].y_step;
    }
    return found;
}

// Two rows of 32-bit sums, which may be the same row, by `vectors` vectors from column `first`.
// Vectors that would pass the end overlap the last; a row shorter than one has fewer `lanes`.
VEC_INLINE void wide_dot_tile(const WideDotParams *p, const uint32_t *const x[2], const float *y,
                              const float *bias, float *const out[2], ptrdiff_t first, int vectors,
                              int lanes) {
    VecUint sums[2][4];
    ptrdiff_t at[4], last = p->columns - lanes;
    VEC_UNROLL
    for (int v = 0; v < vectors; v++) {
        at[v] = first + v * VEC_LANES < last ? first + v * VEC_LANES : last;
        sums[0][v] = sums[1][v] = p->bias_step ? (VecUint)vec_load_up_to(bias + at[v], lanes)
                                               : (VecUint)vec_int_splat(*(const int32_t *)bias);
    }
    for (ptrdiff_t k = 0; k < p->depth; k++) {
        VEC_UNROLL
        for (int v = 0; v < vectors; v++) {
            VecUint terms = (VecUint)vec_load_up_to(y + k * p->y_step + at[v], lanes);
            sums[0][v] += x[0][k * p->x_step] * terms;
            sums[1][v] += x[1][k * p->x_step] * terms;
        }
    }
    VEC_UNROLL
    for (int i = 0; i < 2 * vectors; i++) {
        vec_store_up_to(out[i % 2] + at[i / 2], (Vec)sums[i % 2][i / 2], lanes);
    }
}

// A strip of columns serves all rows while it is in the cache.
static void wide_dot_strip(const KernelCall *call, ptrdiff_t first) {
    const WideDotParams *p = call->params;
    const uint32_t *factors = call->buffers[0];
    float *results = call->buffers[3];
    for (uint32_t row = call->begin, next; row < call->end; row = next + 1) {
        WideDotRow own = wide_dot_locate(p, row), other = wide_dot_locate(p, row + 1);
        next = row + (row + 1 < call->end && other.y_at == own.y_at);
        const uint32_t *x[2] = {factors + own.x_at, factors + (next > row ? other : own).x_at};
        const float *y = (const float *)call->buffers[1] + own.y_at;
        float *out[2] = {results + (ptrdiff_t)row * p->result_stride,
                         results + (ptrdiff_t)next * p->result_stride};
        if (p->columns <= VEC_LANES) {
            wide_dot_tile(p, x, y, call->buffers[2], out, 0, 1, p->columns);
        } else {
            wide_dot_tile(p, x, y, call->buffers[2], out, first, 4, VEC_LANES);
        }
    }
}

DEFINE_KERNEL(wide_dot) {
    const WideDotParams *p = call->params;
    if (number_size(p->type) == 4) {
        for (ptrdiff_t first = 0; first < p->columns; first += 4 * VEC_LANES) {
            wide_dot_strip(call, first);
        }
        return KERNEL_OK;
    }
    for (uint32_t row = call->begin; row < call->end; row++) {
        WideDotRow found = wide_dot_locate(p, row);
        wide_dot_row(p, call->buffers, row, found.x_at, found.y_at);
    }
    return KERNEL_OK;
}

VEC_END
