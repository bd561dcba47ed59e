// The strided copy, one plane of two axes at a time.
#include "kernels/copy.h"

#include "kernels/copy_plane.h"
#include "kernels/kernel.h"

VEC_BEGIN

DEFINE_KERNEL(copy) {
    const CopyParams *p = call->params;
    ptrdiff_t size = p->element_size, index[COPY_MAX_RANK + 1];
    CopyAxis axes[COPY_MAX_RANK + 1]; // after one of size 1, so that there is always a plane
    int last = p->rank, row_axis = last - 1;
    axes[0] = (CopyAxis){1, 0, 0};
    for (int i = 0; i < p->rank; i++) {
        ptrdiff_t count = i ? p->dims[i] : (ptrdiff_t)(call->end - call->begin);
        if (count == 0) {
            return KERNEL_OK;
        }
        axes[i + 1] = (CopyAxis){count, p->from_strides[i] * size, p->to_strides[i] * size};
        index[i] = 0;
        if (i + 1 < last && p->from_strides[i] == 1 && p->from_strides[last - 1] != 1) {
            row_axis = i + 1;
        }
    }
    const char *from = (const char *)call->buffers[0] + (ptrdiff_t)call->begin * axes[1].from;
    char *to = (char *)call->buffers[1] + (ptrdiff_t)call->begin * axes[1].to;
    CopyAxis rows = axes[row_axis];
    axes[row_axis].size = 1;
    for (int axis = 0; axis >= 0;) {
        copy_plane(to, from, rows, axes[last], size);
        for (axis = last - 1; axis >= 0 && ++index[axis] == axes[axis].size; axis--) {
            index[axis] = 0;
            from -= (axes[axis].size - 1) * axes[axis].from;
            to -= (axes[axis].size - 1) * axes[axis].to;
        }
        if (axis >= 0) {
            from += axes[axis].from;
            to += axes[axis].to;
        }
    }
    return KERNEL_OK;
}

DEFINE_KERNEL(copy_at) {
    const CopyAtParams *p = call->params;
    const int64_t *corner = call->buffers[2];
    void *buffers[2] = {call->buffers[0], call->buffers[1]};
    ptrdiff_t offset = 0;
    for (int axis = 0; axis < p->rank; axis++) {
        int64_t first = corner[axis];
        call->limit = p->axes[axis].size;
        call->culprit = first < 0 || first >= call->limit ? first : first + p->axes[axis].reach;
        if (call->culprit < 0 || call->culprit >= call->limit) {
            return KERNEL_BAD_INDEX;
        }
        offset += (ptrdiff_t)first * p->axes[axis].stride;
    }
    buffers[p->side] = (char *)buffers[p->side] + offset * p->copy.element_size;
    return KERNEL_NAME(copy)(&(KernelCall){&p->copy, buffers, NULL, call->begin, call->end});
}

VEC_END
