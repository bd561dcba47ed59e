// One row by packed weights, as in each step of a recurrent layer. It waits only for the weights to
// arrive, so nothing stands between one tile and the next. It takes GemmParams with one matrix and
// one run. A task has `task_width` columns, and the last what is left.
#include "kernels/kernel.h"
#include "kernels/product/epilogue.h"
#include "kernels/product/tile.h"

VEC_BEGIN

enum { GEMV_WIDTH = TILE_MAX_VECTORS * VEC_LANES, GEMV_PANEL = PANEL_VECTORS * VEC_LANES };

VEC_INLINE void gemv_finish(int vectors, const Vec *sums, const GemmParams *p, void *const *buffers,
                            ptrdiff_t column, ptrdiff_t columns) {
    const ptrdiff_t padded = (ptrdiff_t)parts_in(p->columns, VEC_LANES) * VEC_LANES;
    const float *sizes =
        (const float *)buffers[BUFFER_WEIGHTS] + (p->depth + PAIRED_SIZES) * padded;
    const float *residual = buffers[BUFFER_RESIDUAL];
    VEC_UNROLL
    for (int j = 0; j < vectors; j++, column += VEC_LANES, columns -= VEC_LANES) {
        Vec sum = p->scaled ? sums[j] * vec_load(sizes + column) : sums[j];
        sum += epilogue_bias(&p->epilogue, buffers[BUFFER_BIAS], column, columns);
        epilogue_store(&p->epilogue, (float *)buffers[BUFFER_RESULT] + column, sum,
                       residual ? residual + column : NULL, columns);
    }
}

VEC_INLINE void gemv_tile(const GemmParams *p, void *const *buffers, ptrdiff_t column) {
    const float *x = buffers[BUFFER_X];
    const ptrdiff_t depth = p->depth;
    TileSums sums;
    Lookahead unused = {0, 0};
    VEC_UNROLL
    for (int j = 0; j < TILE_MAX_VECTORS; j++) {
        sums[0][j] = vec_zero();
    }
    tile_accumulate(1, TILE_MAX_VECTORS, sums, &x, 0, depth,
                    (const float *)buffers[BUFFER_WEIGHTS] + column * depth, depth * GEMV_PANEL,
                    &unused);
    gemv_finish(TILE_MAX_VECTORS, sums[0], p, buffers, column, GEMV_WIDTH);
}

// One panel. Its few sums would wait on each other, so terms take turns among several sets.
VEC_INLINE void gemv_panel(int vectors, const GemmParams *p, void *const *buffers,
                           ptrdiff_t column) {
    const int sets = vectors > 2 ? 2 : 4;
    const float *x = buffers[BUFFER_X];
    const float *end = x + p->depth;
    const float *weights = (const float *)buffers[BUFFER_WEIGHTS] + column * p->depth;
    TileSums sums;
    VEC_UNROLL
    for (int at = 0; at < sets * vectors; at++) {
        sums[at / vectors][at % vectors] = vec_zero();
    }
    for (; end - x >= sets; x += sets, weights += sets * vectors * VEC_LANES) {
        VEC_UNROLL
        for (int at = 0; at < sets * vectors; at++) {
            Vec *sum = &sums[at / vectors][at % vectors];
            *sum = vec_fma(vec_splat(x[at / vectors]), vec_load(weights + at * VEC_LANES), *sum);
        }
    }
    for (; x < end; x++, weights += vectors * VEC_LANES) {
        VEC_UNROLL
        for (int j = 0; j < vectors; j++) {
            sums[0][j] = vec_fma(vec_splat(*x), vec_load(weights + j * VEC_LANES), sums[0][j]);
        }
    }
    VEC_UNROLL
    for (int at = vectors; at < sets * vectors; at++) {
        sums[0][at % vectors] += sums[at / vectors][at % vectors];
    }
    gemv_finish(vectors, sums[0], p, buffers, column, p->columns - column);
}

static __attribute__((noinline)) void gemv_panels(const GemmParams *p, void *const *buffers,
                                                  int32_t column, int32_t end) {
    for (; column < end; column += p->panel_width) {
        switch (parts_in(least_of(p->panel_width, p->columns - column), VEC_LANES)) {
#define GEMV_CASE(vectors)                                                                         \
    case vectors:                                                                                  \
        gemv_panel(vectors, p, buffers, column);                                                   \
        break;
            GEMV_CASE(1)
            GEMV_CASE(2)
            GEMV_CASE(3)
#if VEC_REGISTERS >= 32
            GEMV_CASE(4)
#endif
#undef GEMV_CASE
        default:
            break;
        }
    }
}

DEFINE_KERNEL(gemv) {
    const GemmParams *p = call->params;
    const int32_t first = (int32_t)call->begin * p->task_width;
    const int32_t end = least_of((int32_t)call->end * p->task_width, p->columns);
    int32_t column = first;
    for (; p->panel_width == GEMV_PANEL && column + GEMV_WIDTH <= end; column += GEMV_WIDTH) {
        gemv_tile(p, call->buffers, column);
    }
    if (column < end) {
        gemv_panels(p, call->buffers, column, end);
    }
    if (p->epilogue.activation) {
        epilogue_activate(&p->epilogue, call->buffers[BUFFER_BIAS], first,
                          (float *)call->buffers[BUFFER_RESULT] + first, 1, 0, end - first);
    }
    return KERNEL_OK;
}

VEC_END
