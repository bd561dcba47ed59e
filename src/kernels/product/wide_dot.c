// Matrix products of the types that have no register tile: rows of y are added up, four at a time.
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
    } else if (number_size(p->type) == 8) {
        WIDE_DOT_ROW(uint64_t);
    } else {
        WIDE_DOT_ROW(uint32_t);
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
        wide_dot_row(p, call->buffers, row, x_at, y_at);
    }
    return KERNEL_OK;
}

VEC_END
