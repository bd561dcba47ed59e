// Finds the operands of attention within their batches.
#pragma once

#include "kernels/attention/params.h"
#include "kernels/kernel.h"

static inline float *attention_matrix(const KernelCall *call, int buffer, uint32_t index,
                                      ptrdiff_t row) {
    const AttentionParams *p = call->params;
    ptrdiff_t offset = row * p->matrices[buffer].row_stride;
    for (int axis = p->batch_rank - 1; axis >= 0 && index; index /= p->batch[axis--]) {
        offset += (ptrdiff_t)(index % p->batch[axis]) * p->matrices[buffer].batch_strides[axis];
    }
    return (float *)call->buffers[buffer] + offset;
}
