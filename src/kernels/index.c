// Gathering and scattering slices, with every index checked.
#include "kernels/index.h"

#include "kernels/bytes.h"
#include "kernels/kernel.h"
#include "kernels/reduce/combine.h"

VEC_BEGIN

VEC_INLINE int64_t index_read(const void *indices, int size, ptrdiff_t at) {
    return size == 4 ? ((const int32_t *)indices)[at] : ((const int64_t *)indices)[at];
}

// The slice that a pick names; or -1, with the culprit noted.
VEC_INLINE ptrdiff_t index_locate(KernelCall *call, const IndexParams *p, const void *indices,
                                  ptrdiff_t pick, int depth) {
    ptrdiff_t slice = 0;
    for (int axis = 0; axis < depth; axis++) {
        int64_t index = index_read(indices, p->index_size, pick * p->index_stride + axis);
        if ((uint64_t)index >= (uint64_t)p->limits[axis]) {
            call->culprit = index;
            call->limit = p->limits[axis];
            return -1;
        }
        slice = slice * p->limits[axis] + (ptrdiff_t)index;
    }
    return slice;
}

VEC_INLINE KernelFault gather_slices(KernelCall *call, int depth, size_t bytes) {
    const IndexParams p = *(const IndexParams *)call->params;
    const void *indices = call->buffers[1];
    ptrdiff_t from_step = (ptrdiff_t)p.slice_stride * p.element_size;
    ptrdiff_t to_step = (ptrdiff_t)p.pick_stride * p.element_size;
    char *out = (char *)call->buffers[2] + (ptrdiff_t)call->begin * to_step;
    uint32_t outer = call->begin / p.picks, pick = call->begin % p.picks;
    for (uint32_t left = call->end - call->begin; left; outer++, pick = 0) {
        const char *x = (const char *)call->buffers[0] + (ptrdiff_t)outer * p.limits[0] * from_step;
        uint32_t count = p.picks - pick < left ? p.picks - pick : left;
        ptrdiff_t first = (ptrdiff_t)(outer / p.lines) * p.picks + pick;
        for (ptrdiff_t at = first; at < first + (ptrdiff_t)count; at++, out += to_step) {
            ptrdiff_t slice = index_locate(call, &p, indices, at, depth);
            if (slice < 0) {
                return KERNEL_BAD_INDEX;
            }
            bytes_copy(out, x + slice * from_step, bytes);
        }
        left -= count;
    }
    return KERNEL_OK;
}

DEFINE_KERNEL(gather) {
    const IndexParams *p = call->params;
    size_t bytes = (size_t)p->width * p->element_size;
    return p->depth != 1 ? gather_slices(call, p->depth, bytes)
           : bytes == 4  ? gather_slices(call, 1, 4)
                         : gather_slices(call, 1, bytes);
}

// Histograms come here. Stops before the first index out of range, or the last pick, and returns
// it.
VEC_INLINE ptrdiff_t scatter_add_floats(const IndexParams *p, void *const *buffers,
                                        ptrdiff_t pick) {
    float *sums = buffers[0];
    const void *indices = buffers[1];
    const float *terms = buffers[2];
    for (; pick + 1 < p->picks; pick++) {
        uint64_t index = (uint64_t)index_read(indices, p->index_size, pick * p->index_stride);
        if (index >= (uint64_t)p->limits[0]) {
            break;
        }
        sums[index] += terms[pick];
    }
    return pick;
}

DEFINE_KERNEL(scatter) {
    const IndexParams p = *(const IndexParams *)call->params;
    size_t bytes = (size_t)p.width * p.element_size;
    bool adds_floats = p.width == 1 && p.kind == COMBINE_SUM && p.type == NUMBER_F32;
    bool adds_ints = p.width == 1 && p.kind == COMBINE_SUM && p.type == NUMBER_I32;
    for (ptrdiff_t pick = 0; pick < p.picks; pick++) {
        pick = adds_floats && p.depth == 1 ? scatter_add_floats(&p, call->buffers, pick) : pick;
        ptrdiff_t slice = index_locate(call, &p, call->buffers[1], pick, p.depth);
        if (slice < 0 && p.drops_negative && call->culprit < 0) {
            continue;
        }
        if (slice < 0) {
            return KERNEL_BAD_INDEX;
        }
        void *place = (char *)call->buffers[0] + slice * bytes;
        const void *update = (const char *)call->buffers[2] + pick * bytes;
        if (adds_floats) {
            *(float *)place += *(const float *)update;
        } else if (adds_ints) {
            *(uint32_t *)place += *(const uint32_t *)update;
        } else if (p.kind == COMBINE_REPLACE) {
            bytes_copy(place, update, bytes);
        } else {
            combine_runs(p.kind, p.type, place, place, update, p.width);
        }
    }
    return KERNEL_OK;
}

VEC_END
