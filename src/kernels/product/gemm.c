// Matrix products and direct convolutions.
#include "kernels/product/block.h"

VEC_BEGIN

DEFINE_KERNEL(gemm) {
    const GemmParams *p = call->params;
    return gemm_run(call, gemm_multiply, p->paired ? call->scratch : NULL);
}

VEC_END
