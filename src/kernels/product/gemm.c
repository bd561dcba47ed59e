// Matrix products and direct convolutions.
#include "kernels/kernel.h"
#include "kernels/product/block.h"

VEC_BEGIN

DEFINE_KERNEL(gemm) {
    const GemmParams *p = call->params;
    int32_t sources[GEMM_MAX_BLOCK];
    const uint32_t across = (uint32_t)parts_in(p->columns, p->task_width);
    for (uint32_t task = call->begin, count; task < call->end; task += count) {
        uint32_t first = task % across;
        count = across - first < call->end - task ? across - first : call->end - task;
        int32_t end =
            first + count == across ? p->columns : (int32_t)(first + count) * p->task_width;
        GemmBlock block = gemm_locate(p, call->buffers, task / across, sources);
        gemm_multiply(p, &block, sources, (int32_t)first * p->task_width, end,
                      p->paired ? call->scratch : NULL);
    }
    return KERNEL_OK;
}

VEC_END
