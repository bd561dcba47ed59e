// Matrix products and direct convolutions of an x that is largely zero.
#include "kernels/product/sparse.h"

VEC_BEGIN

DEFINE_KERNEL(gemm_sparse) {
    return gemm_run(call, sparse_multiply, call->scratch);
}

VEC_END
