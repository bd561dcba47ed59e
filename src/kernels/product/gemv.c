// One row by packed weights, as in each step of a recurrent layer. It waits only for the weights to
// arrive, so nothing stands between one tile and the next. It takes GemmParams whose columns are a
// whole number of tasks, of TILE_MAX_VECTORS vectors each.
#include "kernels/kernel.h"
#include "kernels/product/epilogue.h"
#include "kernels/product/tile.h"

VEC_BEGIN

VEC_INLINE void gemv_tile(const GemmParams *p, void *const *buffers, ptrdiff_t column) {
    const float *x = buffers[BUFFER_X];
    const float *weights = buffers[BUFFER_WEIGHTS];
    const float *residual = buffers[BUFFER_RESIDUAL];
    const ptrdiff_t depth = p->depth;
    TileSums sums;
    Lookahead unused = {0, 0};
    VEC_UNROLL
    for (int j = 0; j < TILE_MAX_VECTORS; j++) {
        sums[0][j] = vec_zero();
    }
    tile_accumulate(1, TILE_MAX_VECTORS, sums, &x, 0, depth, weights + column * depth,
                    depth * PANEL_VECTORS * VEC_LANES, &unused);
    VEC_UNROLL
    for (int j = 0; j < TILE_MAX_VECTORS; j++, column += VEC_LANES) {
        Vec sum = sums[0][j];
        if (p->scaled) {
            sum *= vec_load(weights + (depth + PAIRED_SIZES) * p->columns + column);
        }
        sum += epilogue_bias(&p->epilogue, buffers[BUFFER_BIAS], column, VEC_LANES);
        epilogue_store(&p->epilogue, (float *)buffers[BUFFER_RESULT] + column, sum,
                       residual ? residual + column : NULL, VEC_LANES);
    }
}

DEFINE_KERNEL(gemv) {
    const GemmParams *p = call->params;
    const ptrdiff_t width = TILE_MAX_VECTORS * VEC_LANES;
    for (uint32_t task = call->begin; task < call->end; task++) {
        gemv_tile(p, call->buffers, task * width);
    }
    if (p->epilogue.activation) {
        epilogue_activate(&p->epilogue, (float *)call->buffers[BUFFER_RESULT] + call->begin * width,
                          1, 0, (call->end - call->begin) * width);
    }
    return KERNEL_OK;
}

VEC_END
