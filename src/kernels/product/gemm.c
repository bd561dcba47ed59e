// Matrix products and direct convolutions.
#include "kernels/kernel.h"
#include "kernels/product/block.h"

VEC_BEGIN

DEFINE_KERNEL(gemm) {
    const GemmParams *p = call->params;
    int32_t sources[GEMM_MAX_BLOCK];
    for (uint32_t task = call->begin; task < call->end;) {
        Share share = tile_share(&p->sharing, p->rows, task, call->end);
        int32_t end = share.end == p->sharing.across ? p->columns : share.end * p->task_width;
        GemmBlock block = gemm_locate(p, call->buffers, &share, sources);
        gemm_multiply(p, &block, sources, share.first * p->task_width, end,
                      p->paired ? call->scratch : NULL);
        task += share.tasks;
    }
    return KERNEL_OK;
}

VEC_END
