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

// Picks are located in runs, so that the loops that move them are short and their misses overlap.
enum { INDEX_RUN = 256 };

// Returns whether all are in range.
WIDE_LOOPS static bool index_narrow_run(const uint64_t *indices, ptrdiff_t count, uint64_t limit,
                                        int32_t *restrict slices) {
    uint64_t signs = 0;
    for (ptrdiff_t i = 0; i < count; i++) {
        signs |= indices[i] | (limit - 1 - indices[i]);
        slices[i] = (int32_t)indices[i];
    }
    return signs >> 63 == 0;
}

// Returns false at an index out of range. One that scatter drops gives -1.
static bool index_locate_run(KernelCall *call, const IndexParams *params, const void *indices,
                             ptrdiff_t first, ptrdiff_t count, int32_t *restrict slices) {
    const IndexParams p = *params;
    ptrdiff_t i = 0;
    if (p.depth == 1 && p.index_size == 8 && p.index_stride == 1 &&
        index_narrow_run((const uint64_t *)indices + first, count, p.limits[0], slices)) {
        return true;
    }
    if (p.depth == 1 && p.index_size == 4 && p.index_stride == 1) {
        for (; i + VEC_LANES <= count; i += VEC_LANES) {
            VecInt run = vec_int_load((const int32_t *)indices + first + i);
            if (vec_any(vec_int_less(run, vec_int_splat(0)) |
                        vec_int_less(vec_int_splat(p.limits[0] - 1), run))) {
                break;
            }
            vec_int_store(slices + i, run);
        }
    }
    for (; i < count; i++) {
        ptrdiff_t slice = p.depth == 1   ? index_locate(call, &p, indices, first + i, 1)
                          : p.depth == 2 ? index_locate(call, &p, indices, first + i, 2)
                                         : index_locate(call, &p, indices, first + i, p.depth);
        if (slice < 0 && !(p.drops_negative && call->culprit < 0)) {
            return false;
        }
        slices[i] = (int32_t)slice;
    }
    return true;
}

// Single elements that lie side by side, and go side by side.
#define GATHER_ELEMENTS(size)                                                                      \
    VEC_PRAGMA(GCC unroll 2)                                                                       \
    for (ptrdiff_t i = 0; i < count; i++) {                                                        \
        memcpy(out + i * (size), x + (ptrdiff_t)slices[i] * (size), size);                         \
    }                                                                                              \
    break

static void gather_run(const IndexParams *p, char *out, const char *x, const int32_t *slices,
                       ptrdiff_t count) {
    ptrdiff_t from_step = (ptrdiff_t)p->slice_stride * p->element_size;
    ptrdiff_t to_step = (ptrdiff_t)p->pick_stride * p->element_size;
    ptrdiff_t bytes = (ptrdiff_t)p->width * p->element_size;
    switch (from_step == bytes && to_step == bytes ? bytes : 0) {
    case 1:
        GATHER_ELEMENTS(1);
    case 4:
        GATHER_ELEMENTS(4);
    case 8:
        GATHER_ELEMENTS(8);
    default:
        for (ptrdiff_t i = 0; i < count; i++) {
            char *to = out + i * to_step;
            const char *from = x + slices[i] * from_step;
            bytes == 4 ? bytes_copy(to, from, 4) : bytes_copy(to, from, bytes);
        }
    }
}

DEFINE_KERNEL(gather) {
    const IndexParams *p = call->params;
    ptrdiff_t line_bytes = (ptrdiff_t)p->limits[0] * p->slice_stride * p->element_size, held = -1;
    uint32_t picks = p->picks, outer = call->begin / picks, pick = call->begin % picks;
    int32_t slices[INDEX_RUN];
    for (uint32_t task = call->begin; task < call->end;) {
        uint32_t count = picks - pick < call->end - task ? picks - pick : call->end - task;
        count = count < INDEX_RUN ? count : INDEX_RUN;
        ptrdiff_t first = (ptrdiff_t)(outer / p->lines) * picks + pick;
        if (first != held && !index_locate_run(call, p, call->buffers[1], first, count, slices)) {
            return KERNEL_BAD_INDEX;
        }
        held = first;
        gather_run(p, (char *)call->buffers[2] + (ptrdiff_t)task * p->pick_stride * p->element_size,
                   (const char *)call->buffers[0] + outer * line_bytes, slices, count);
        task += count;
        pick = pick + count < picks ? pick + count : 0;
        outer += pick == 0;
    }
    return KERNEL_OK;
}

#define SCATTER_EACH(Type, statement)                                                              \
    for (ptrdiff_t i = 0; i < count; i++) {                                                        \
        if (slices[i] >= 0) {                                                                      \
            Type *place = (Type *)x + slices[i] * width;                                           \
            const Type *update = (const Type *)updates + i * width;                                \
            statement;                                                                             \
        }                                                                                          \
    }

#define SCATTER_NUMBERS(Type, field, is_real)                                                      \
    SCATTER_EACH(Type, *place = (Type)combine_wide(kind, is_real, 0, (Wide){.field = *place},      \
                                                   (Wide){.field = *update})                       \
                                    .field)

// Single elements, as in histograms and sparse tensors, have loops of their own.
static void scatter_run(const IndexParams *p, void *x, const void *updates, const int32_t *slices,
                        ptrdiff_t count) {
    Combine kind = p->kind;
    ptrdiff_t width = p->width, size = p->element_size;
    Number single = width == 1 && kind != COMBINE_REPLACE ? p->type : NUMBER_NONE;
    if (single == NUMBER_F32 && kind == COMBINE_SUM) {
        SCATTER_EACH(float, *place += *update)
    } else if (single == NUMBER_F32) {
        SCATTER_NUMBERS(float, real, true)
    } else if (single == NUMBER_I32) {
        SCATTER_NUMBERS(int32_t, integer, false)
    } else if (single == NUMBER_I64) {
        SCATTER_NUMBERS(int64_t, integer, false)
    } else if (single == NUMBER_I8) {
        SCATTER_NUMBERS(int8_t, integer, false)
    } else if (kind == COMBINE_REPLACE && width * size == 1) {
        SCATTER_EACH(char, *place = *update)
    } else if (kind == COMBINE_REPLACE && width * size == 4) {
        width = 4;
        SCATTER_EACH(char, memcpy(place, update, 4))
    } else if (kind == COMBINE_REPLACE && width * size == 8) {
        width = 8;
        SCATTER_EACH(char, memcpy(place, update, 8))
    } else if (kind == COMBINE_REPLACE) {
        width *= size;
        SCATTER_EACH(char, bytes_copy(place, update, width))
    } else {
        width *= size;
        SCATTER_EACH(char, combine_runs(kind, p->type, place, place, update, p->width))
    }
}

DEFINE_KERNEL(scatter) {
    const IndexParams *p = call->params;
    int32_t slices[INDEX_RUN];
    for (ptrdiff_t first = 0; first < p->picks; first += INDEX_RUN) {
        ptrdiff_t count = p->picks - first < INDEX_RUN ? p->picks - first : INDEX_RUN;
        if (!index_locate_run(call, p, call->buffers[1], first, count, slices)) {
            return KERNEL_BAD_INDEX;
        }
        scatter_run(p, call->buffers[0],
                    (const char *)call->buffers[2] + first * p->width * p->element_size, slices,
                    count);
    }
    return KERNEL_OK;
}

VEC_INLINE void lookup_add_lanes(float *sums, const float *row, Vec weight, ptrdiff_t lanes,
                                 bool is_real) {
    Vec term = combine_vectors(COMBINE_PRODUCT, is_real, vec_load_up_to(row, lanes), weight);
    vec_store_up_to(sums, combine_vectors(COMBINE_SUM, is_real, vec_load_up_to(sums, lanes), term),
                    lanes);
}

VEC_INLINE void lookup_add_row(float *sums, const float *row, Vec weight, ptrdiff_t width,
                               bool is_real) {
    ptrdiff_t c = 0;
    for (; c + VEC_LANES <= width; c += VEC_LANES) {
        lookup_add_lanes(sums + c, row + c, weight, VEC_LANES, is_real);
    }
    if (c < width) {
        lookup_add_lanes(sums + c, row + c, weight, width - c, is_real);
    }
}

DEFINE_KERNEL(segment_lookup) {
    const LookupParams *p = call->params;
    int32_t ids[INDEX_RUN], picks[INDEX_RUN];
    ptrdiff_t left = (ptrdiff_t)call->begin * LOOKUP_COLUMNS,
              right = (ptrdiff_t)call->end * LOOKUP_COLUMNS;
    ptrdiff_t columns = (right < p->width ? right : p->width) - left;
    for (ptrdiff_t first = 0, width = p->width; first < p->count; first += INDEX_RUN) {
        ptrdiff_t count = p->count - first < INDEX_RUN ? p->count - first : INDEX_RUN;
        if (!index_locate_run(call, &p->picks, call->buffers[2], first, count, picks) ||
            !index_locate_run(call, &p->ids, call->buffers[1], first, count, ids)) {
            return KERNEL_BAD_INDEX;
        }
        for (ptrdiff_t i = 0; i < count; i++) {
            if (ids[i] < 0) {
                continue;
            }
            int32_t bits;
            memcpy(&bits, (const int32_t *)call->buffers[3] + (first + i) * p->weight_stride, 4);
            float *sums = (float *)call->buffers[0] + ids[i] * width + left;
            const float *row = (const float *)call->buffers[4] + picks[i] * width + left;
            if (p->type == NUMBER_F32) {
                lookup_add_row(sums, row, (Vec)vec_int_splat(bits), columns, true);
            } else {
                lookup_add_row(sums, row, (Vec)vec_int_splat(bits), columns, false);
            }
        }
    }
    return KERNEL_OK;
}

VEC_END
