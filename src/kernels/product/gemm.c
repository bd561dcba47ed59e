// Matrix products and direct convolutions.
#include "kernels/kernel.h"
#include "kernels/product/block.h"

VEC_BEGIN

DEFINE_KERNEL(gemm) {
    const GemmParams *p = call->params;
    int32_t sources[GEMM_MAX_BLOCK];
    for (uint32_t task = call->begin; task < call->end;) {
        Share share = tile_share(&p->sharing, p->rows, task, call->end);
        GemmBlock block = gemm_locate(p, call->buffers, &share, sources);
        const bool grouped = p->groups > 1;
        int32_t first = grouped ? 0 : share.first * p->task_width;
        int32_t end =
            grouped || share.end == p->sharing.across ? p->columns : share.end * p->task_width;
        for (int32_t group = grouped ? share.first : 0; group < (grouped ? share.end : 1);
             group++) {
            GemmBlock part = gemm_group(p, block, group);
            gemm_multiply(p, &part, sources, first, end, p->paired ? call->scratch : NULL);
        }
        task += share.tasks;
    }
    return KERNEL_OK;
}

VEC_END
