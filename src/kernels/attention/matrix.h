// Finds the operands of attention within their batches.
#pragma once

#include "kernels/attention/params.h"
#include "kernels/kernel.h"

static inline ptrdiff_t attention_offset(const AttentionParams *p, int buffer, uint32_t index,
                                         ptrdiff_t row) {
    ptrdiff_t offset = row * p->matrices[buffer].row_stride;
    for (int axis = p->batch_rank - 1; axis >= 0 && index; index /= p->batch[axis--]) {
        offset += (ptrdiff_t)(index % p->batch[axis]) * p->matrices[buffer].batch_strides[axis];
    }
    return offset;
}

static inline float *attention_matrix(const KernelCall *call, int buffer, uint32_t index,
                                      ptrdiff_t row) {
    return (float *)call->buffers[buffer] + attention_offset(call->params, buffer, index, row);
}

static inline const uint8_t *attention_mask(const KernelCall *call, uint32_t index, ptrdiff_t row) {
    return (const uint8_t *)call->buffers[ATTENTION_MASK] +
           attention_offset(call->params, ATTENTION_MASK, index, row);
}
