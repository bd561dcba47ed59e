// Matrix products of the types that have no register tile: each row of the result is a sum
// of rows of y.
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

// The sums of `vectors` vectors of 32-bit columns stay in registers. Those that would pass the end
// of the row overlap the last; a row that is shorter than one has fewer `lanes`.
VEC_INLINE void wide_dot_strip(const WideDotParams *p, const uint32_t *x, const float *y,
                               const float *bias, float *out, ptrdiff_t first, int vectors,
                               int lanes) {
    VecUint sums[4];
    ptrdiff_t at[4], last = p->columns - lanes;
    VEC_UNROLL
    for (int v = 0; v < vectors; v++) {
        at[v] = first + v * VEC_LANES < last ? first + v * VEC_LANES : last;
        sums[v] = p->bias_step ? (VecUint)vec_load_up_to(bias + at[v], lanes)
                               : (VecUint)vec_int_splat(*(const int32_t *)bias);
    }
    for (ptrdiff_t k = 0; k < p->depth; k++) {
        VEC_UNROLL
        for (int v = 0; v < vectors; v++) {
            sums[v] += x[k * p->x_step] * (VecUint)vec_load_up_to(y + k * p->y_step + at[v], lanes);
        }
    }
    VEC_UNROLL
    for (int v = 0; v < vectors; v++) {
        vec_store_up_to(out + at[v], (Vec)sums[v], lanes);
    }
}

static void wide_dot_lanes(const WideDotParams *p, void *const *buffers, ptrdiff_t row,
                           ptrdiff_t x_at, ptrdiff_t y_at) {
    const uint32_t *x = (const uint32_t *)buffers[0] + x_at;
    const float *y = (const float *)buffers[1] + y_at;
    float *out = (float *)buffers[3] + row * p->result_stride;
    if (p->columns <= VEC_LANES) {
        wide_dot_strip(p, x, y, buffers[2], out, 0, 1, p->columns);
        return;
    }
    for (ptrdiff_t first = 0; first < p->columns; first += 4 * VEC_LANES) {
        wide_dot_strip(p, x, y, buffers[2], out, first, 4, VEC_LANES);
    }
}

DEFINE_KERNEL(wide_dot) {
    const WideDotParams *p = call->params;
    for (uint32_t row = call->begin; row < call->end; row++) {
        ptrdiff_t x_at = 0, y_at = 0;
        uint32_t rest = row;
        for (int axis = p->rank - 1; axis >= 0; rest /= p->axes[axis--].size) {
            x_at += (ptrdiff_t)(rest % p->axes[axis].size) * p->axes[axis].x_step;
            y_at += (ptrdiff_t)(rest % p->axes[axis].size) * p->axes[axis].y_step;
        }
        (number_size(p->type) == 8 ? wide_dot_row : wide_dot_lanes)(p, call->buffers, row, x_at,
                                                                    y_at);
    }
    return KERNEL_OK;
}

VEC_END
