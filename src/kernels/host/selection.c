// Picking elements by their values.
#include "kernels/bytes.h"
#include "kernels/host/params.h"
#include "kernels/kernel.h"
#include "kernels/wide.h"

VEC_BEGIN

DEFINE_KERNEL(where) {
    const WhereParams *p = call->params;
    const uint8_t *mask = call->buffers[0];
    int last = p->rank - 1;
    int64_t *out = call->buffers[1], place[WHERE_MAX_RANK] = {0};
    ptrdiff_t found = last < 0 && *mask;
    for (ptrdiff_t start = 0; last >= 0 && start < p->count; start += p->dims[last]) {
        ptrdiff_t first = found;
        for (ptrdiff_t i = 0, width = p->dims[last]; i < width; i++) {
            out[found * (last + 1) + last] = i;
            found += mask[start + i] != 0;
        }
        for (int axis = 0; axis < last; axis++) {
            for (ptrdiff_t i = first; i < found; i++) {
                out[i * (last + 1) + axis] = place[axis];
            }
        }
        for (int axis = last - 1; axis >= 0 && ++place[axis] == p->dims[axis]; axis--) {
            place[axis] = 0;
        }
    }
    *(int64_t *)call->buffers[2] = found;
    return KERNEL_OK;
}

VEC_INLINE bool unique_same(const UniqueParams *p, const void *x, ptrdiff_t a, ptrdiff_t b) {
    for (ptrdiff_t i = 0; i < p->width; i++) {
        Wide one = wide_get(p->type, x, a * p->width + i);
        Wide other = wide_get(p->type, x, b * p->width + i);
        if (number_is_real(p->type) ? one.real != other.real : one.integer != other.integer) {
            return false;
        }
    }
    return true;
}

VEC_INLINE uint32_t unique_hash(const UniqueParams *p, const void *x, ptrdiff_t row) {
    uint64_t hash = (uintptr_t)x; // so that no input can be made of collisions
    for (ptrdiff_t i = 0; i < p->width; i++) {
        Wide value = wide_get(p->type, x, row * p->width + i);
        if (number_is_real(p->type)) { // zeros are alike, and every NaN is apart
            value.natural = value.real == 0            ? 0
                            : value.real == value.real ? value.natural
                                                       : (uint64_t)row;
        }
        hash ^= value.natural;
        hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15u;
    }
    return (uint32_t)(hash >> 32);
}

DEFINE_KERNEL(unique) {
    const UniqueParams *p = call->params;
    const char *x = call->buffers[0];
    void *numbers = call->buffers[2], *counts = call->buffers[3];
    int32_t *first_rows = memset(call->scratch, -1, p->slots * sizeof(int32_t));
    ptrdiff_t bytes = p->width * number_size(p->type), found = 0;
    for (ptrdiff_t row = 0; row < p->rows; row++) {
        uint32_t slot = unique_hash(p, x, row) & (p->slots - 1);
        while (first_rows[slot] >= 0 && !unique_same(p, x, row, first_rows[slot])) {
            slot = (slot + 1) & (p->slots - 1);
        }
        Wide number = {found}, count = {1};
        if (first_rows[slot] < 0) {
            first_rows[slot] = (int32_t)row;
            bytes_copy((char *)call->buffers[1] + found++ * bytes, x + row * bytes, (size_t)bytes);
        } else {
            number = wide_get(p->index_type, numbers, first_rows[slot]);
            count.integer += wide_get(p->index_type, counts, (ptrdiff_t)number.integer).integer;
        }
        wide_set(p->index_type, numbers, row, number);
        wide_set(p->index_type, counts, (ptrdiff_t)number.integer, count);
    }
    *(int64_t *)call->buffers[4] = found;
    return KERNEL_OK;
}

VEC_INLINE bool search_is_less(Number type, Wide a, Wide b) {
    int64_t bias = wide_order_bias(type);
    return number_is_real(type) ? a.real < b.real : (a.integer ^ bias) < (b.integer ^ bias);
}

// Takes the steps of std::lower_bound or upper_bound.
VEC_INLINE void search_rows(const KernelCall *call, Number type) {
    const SearchParams p = *(const SearchParams *)call->params;
    for (ptrdiff_t row = 0, at = 0; row < p.rows; row++) {
        for (ptrdiff_t end = at + p.count; at < end; at++) {
            Wide value = wide_get(type, call->buffers[1], at);
            ptrdiff_t first = 0;
            for (ptrdiff_t left = p.width; left > 0;) {
                ptrdiff_t half = left / 2;
                Wide middle = wide_get(type, call->buffers[0], row * p.width + first + half);
                ptrdiff_t after = p.upper ? !search_is_less(type, value, middle)
                                          : search_is_less(type, middle, value);
                first += (half + 1) & -after;
                left = half - (after & ~left);
            }
            wide_set(p.index_type, call->buffers[2], at, (Wide){first});
        }
    }
}

DEFINE_KERNEL(search_sorted) {
    const SearchParams *p = call->params;
    if (p->type == NUMBER_F32) {
        search_rows(call, NUMBER_F32);
    } else {
        search_rows(call, p->type);
    }
    return KERNEL_OK;
}

VEC_END
