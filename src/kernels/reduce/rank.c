// The places of extremes: the first one along an axis, and the k largest of each row.
#include "kernels/bytes.h"
#include "kernels/kernel.h"
#include "kernels/map/narrow.h"
#include "kernels/reduce/combine.h"

VEC_BEGIN

// An integer that orders as the number does. NaN is the largest.
VEC_INLINE int64_t rank_key(Wide x, Number type) {
    if (!number_is_real(type)) {
        return x.integer ^ wide_order_bias(type);
    }
    int64_t size = x.integer & INT64_MAX;
    return x.real != x.real ? INT64_MAX : x.integer < 0 ? -size : size;
}

// `sign` turns a search for the least into one for the largest. NaN never wins.
static int32_t rank_float_row(const float *x, ptrdiff_t size, float sign) {
    const float start = -0x1.fffffep127f;
    Vec best[2] = {vec_splat(start), vec_splat(start)};
    ptrdiff_t at = 0;
    for (; at + 2 * VEC_LANES <= size; at += 2 * VEC_LANES) {
        best[0] = vec_max_or_second(vec_load(x + at) * sign, best[0]);
        best[1] = vec_max_or_second(vec_load(x + at + VEC_LANES) * sign, best[1]);
    }
    for (; at < size; at += VEC_LANES) {
        Vec value = vec_load_up_to(x + at, size - at) * sign;
        best[0] = vec_max_or_second(vec_select(vec_first_lanes((int)(size - at)), value, best[0]),
                                    best[0]);
    }
    float largest = vec_largest(vec_max_or_second(best[0], best[1]));
    // Sixty-four at a time, so that a short row takes no branch that depends on its data.
    for (at = 0; largest > start && at < size; at += 64) {
        uint64_t found = 0;
        for (ptrdiff_t i = 0; i < 64 && at + i < size; i += VEC_LANES) {
            Vec value = vec_load_up_to(x + at + i, size - at - i);
            found |= (uint64_t)vec_mask_bits(vec_equal(value, vec_splat(largest * sign))) << i;
        }
        if (found) {
            return (int32_t)at + __builtin_ctzll(found);
        }
    }
    return 0;
}

static void rank_float_columns(const AxisParams *p, const float *x, Wide *places, ptrdiff_t columns,
                               float sign) {
    Vec best[AXIS_TASK_COLUMNS / VEC_LANES];
    VecInt rows[AXIS_TASK_COLUMNS / VEC_LANES];
    for (ptrdiff_t v = 0; v * VEC_LANES < columns; v++) {
        best[v] = vec_splat(-0x1.fffffep127f);
        rows[v] = vec_int_splat(0);
    }
    for (int32_t row = 0; row < p->size; row++, x += p->inner) {
        for (ptrdiff_t v = 0; v * VEC_LANES < columns; v++) {
            Vec value = vec_load_up_to(x + v * VEC_LANES, columns - v * VEC_LANES) * sign;
            rows[v] = vec_int_select(vec_less(best[v], value), vec_int_splat(row), rows[v]);
            best[v] = vec_max_or_second(value, best[v]);
        }
    }
    for (ptrdiff_t c = 0; c < columns; c++) {
        places[c].integer = rows[c / VEC_LANES][c % VEC_LANES];
    }
}

// For rows of a vector to 2^15 small integers: the value and the place share a lane.
VEC_INLINE int32_t rank_narrow_row(const char *x, int32_t count, int size, bool is_signed,
                                   int32_t flip) {
    VecInt best = vec_int_splat(INT32_MIN);
    for (int32_t next = 0; next < count; next += VEC_LANES) {
        int32_t at = next + VEC_LANES > count ? count - VEC_LANES : next;
        VecInt value = narrow_load(x + (ptrdiff_t)at * size, size, is_signed, VEC_LANES) ^ flip;
        best = vec_int_max(best, (VecInt)((VecUint)value << 15) | (INT16_MAX - at - vec_iota()));
    }
    VEC_UNROLL
    for (int distance = VEC_LANES / 2; distance > 0; distance /= 2) {
        best = vec_int_max(best, (VecInt)vec_swap_lanes((Vec)best, distance));
    }
    return INT16_MAX - (best[0] & INT16_MAX);
}

// For rows of a few floats, where a vector would be mostly empty.
VEC_INLINE int32_t rank_few_floats(const float *x, int32_t count, float sign) {
    float best = -0x1.fffffep127f;
    int32_t place = 0;
    for (int32_t i = 0; i < count; i++) {
        float value = x[i] * sign;
        place ^= (place ^ i) & -(value > best);
        best = value > best ? value : best;
    }
    return place;
}

// Finds the best of each run first, and looks for its place only in the best run.
WIDE_LOOPS static int64_t rank_integer_row(const AxisParams *p, const char *x) {
    Wide room[WIDE_RUN];
    int64_t flip = (p->kind == COMBINE_MAX ? 0 : -1) ^ wide_order_bias(p->type), best = INT64_MIN,
            place = 0;
    for (ptrdiff_t at = 0; at < p->size; at += WIDE_RUN) {
        ptrdiff_t count = p->size - at < WIDE_RUN ? p->size - at : WIDE_RUN;
        const void *data = x + at * number_size(p->type);
        int64_t largest = INT64_MIN;
        if (p->type == NUMBER_I32) {
            int32_t narrow = INT32_MIN;
            for (ptrdiff_t i = 0; i < count; i++) {
                int32_t key = ((const int32_t *)data)[i] ^ (int32_t)flip;
                narrow = key > narrow ? key : narrow;
            }
            largest = narrow;
        } else {
            const Wide *run = wide_load(p->type, data, room, count);
            for (ptrdiff_t i = 0; i < count; i++) {
                int64_t key = run[i].integer ^ flip;
                largest = key > largest ? key : largest;
            }
        }
        place = largest > best ? at : place;
        best = largest > best ? largest : best;
    }
    ptrdiff_t left = p->size - place < WIDE_RUN ? p->size - place : WIDE_RUN;
    for (const Wide *run = wide_load(p->type, x + place * number_size(p->type), room, left);
         (run->integer ^ flip) != best; run++) {
        place++;
    }
    return place;
}

static void rank_wide(const AxisParams *p, const char *x, Wide *places, ptrdiff_t columns) {
    Wide room[AXIS_TASK_COLUMNS];
    int64_t best[AXIS_TASK_COLUMNS], flip = p->kind == COMBINE_MAX ? 0 : -1;
    Number type = p->type;
    bool is_real = number_is_real(type);
    for (ptrdiff_t c = 0; c < columns; c++) {
        places[c].integer = 0;
        best[c] =
            is_real ? rank_key((Wide){.real = -0x1.fffffffffffffp1023}, type) + flip : INT64_MIN;
    }
    // A contiguous row comes in runs; otherwise each row is one run of columns.
    ptrdiff_t along = p->inner == 1, stride = along ? AXIS_TASK_COLUMNS : 1;
    for (ptrdiff_t row = 0; row < p->size; row += stride) {
        ptrdiff_t count = !along ? columns : p->size - row < stride ? p->size - row : stride;
        const Wide *run = wide_load(type, x + row * p->inner * number_size(type), room, count);
        for (ptrdiff_t i = 0; i < count; i++) {
            int64_t key = rank_key(run[i], type);
            ptrdiff_t c = along ? 0 : i;
            if ((key ^ flip) > best[c] && !(is_real && key == INT64_MAX)) {
                best[c] = key ^ flip;
                places[c].integer = row + i * along;
            }
        }
    }
}

// The places in `count` contiguous rows.
static void rank_rows(const AxisParams *p, const char *x, Wide *places, ptrdiff_t count) {
    float sign = p->kind == COMBINE_MAX ? 1 : -1;
    int32_t size = (int32_t)number_size(p->type), flip = p->kind == COMBINE_MAX ? 0 : -1;
    bool is_narrow = size < 4 && p->size >= VEC_LANES && p->size <= INT16_MAX;
    bool is_signed = p->type == NUMBER_I8 || p->type == NUMBER_I16;
    for (ptrdiff_t row = 0; row < count; row++, x += (ptrdiff_t)p->size * size) {
        if (p->type == NUMBER_F32) {
            places[row].integer = p->size < 6 ? rank_few_floats((const float *)x, p->size, sign)
                                              : rank_float_row((const float *)x, p->size, sign);
        } else if (is_narrow) {
            places[row].integer = size == 1 ? rank_narrow_row(x, p->size, 1, is_signed, flip)
                                            : rank_narrow_row(x, p->size, 2, is_signed, flip);
        } else if (p->type == NUMBER_F64) {
            rank_wide(p, x, places + row, 1);
        } else {
            places[row].integer = rank_integer_row(p, x);
        }
    }
}

DEFINE_KERNEL(arg_reduce) {
    const AxisParams *p = call->params;
    float sign = p->kind == COMBINE_MAX ? 1 : -1;
    Wide places[AXIS_TASK_COLUMNS];
    for (uint32_t task = call->begin; task < call->end; task++) {
        AxisTask part = axis_task(p, task);
        const void *x = (const char *)call->buffers[0] +
                        (part.outer * p->size * p->inner + part.column) * number_size(p->type);
        if (p->inner == 1) {
            part.columns =
                call->end - task < AXIS_TASK_COLUMNS ? call->end - task : AXIS_TASK_COLUMNS;
            task += part.columns - 1;
            rank_rows(p, x, places, part.columns);
        } else if (p->type == NUMBER_F32) {
            rank_float_columns(p, x, places, part.columns, sign);
        } else {
            rank_wide(p, x, places, part.columns);
        }
        ptrdiff_t at = (part.outer * p->inner + part.column) * number_size(p->result_type);
        wide_store(p->result_type, (char *)call->buffers[1] + at, places, part.columns);
    }
    return KERNEL_OK;
}

typedef struct Candidate {
    int64_t key, index;
} Candidate;

// Keeps `list` falling, with equals in their order of arrival, and at most `limit` long.
VEC_INLINE ptrdiff_t rank_insert(Candidate *list, ptrdiff_t count, ptrdiff_t limit,
                                 Candidate next) {
    ptrdiff_t at = count < limit ? count : limit - 1;
    for (; at > 0 && list[at - 1].key < next.key; at--) {
        list[at] = list[at - 1];
    }
    list[at] = next;
    return count + (count < limit);
}

// A stable merge sort, falling. Returns whichever of the two lists holds the result.
static Candidate *rank_sort(Candidate *list, Candidate *spare, ptrdiff_t count) {
    enum { RUN = 4 };
    for (ptrdiff_t i = 0; i < count; i++) {
        rank_insert(list + i / RUN * RUN, i % RUN, RUN, list[i]);
    }
    for (ptrdiff_t width = RUN; width < count; width *= 2) {
        Candidate *out = spare;
        for (ptrdiff_t first = 0; first < count; first += 2 * width) {
            ptrdiff_t middle = first + width < count ? first + width : count;
            ptrdiff_t end = middle + width < count ? middle + width : count, a = first, b = middle;
            while (a < middle && b < end) {
                ptrdiff_t second = list[b].key > list[a].key;
                *out++ = list[a + ((b - a) & -second)];
                a += 1 - second;
                b += second;
            }
            while (a < middle || b < end) {
                *out++ = list[a < middle ? a++ : b++];
            }
        }
        spare = list;
        list = out - count;
    }
    return list;
}

// How many floats from the first cannot beat `bar`, in whole vectors.
VEC_INLINE ptrdiff_t rank_skip(const float *x, ptrdiff_t count, float bar) {
    ptrdiff_t at = 0;
    while (at + VEC_LANES <= count && !vec_any(~vec_less_equal(vec_load(x + at), vec_splat(bar)))) {
        at += VEC_LANES;
    }
    return at;
}

// Collects what beats the k-th best so far. A short list stays sorted; a long one is sorted and cut
// whenever it fills.
static const Candidate *rank_top(const TopParams *p, const char *x, Candidate *room) {
    enum { SHORT = 32 };
    Candidate *list = room, bar = {0, -1};
    ptrdiff_t count = 0, k = p->k;
    Number type = p->type;
    for (ptrdiff_t at = 0; at < p->size;) {
        if (type == NUMBER_F32 && bar.index >= 0) {
            at += rank_skip((const float *)x + at, p->size - at, ((const float *)x)[bar.index]);
        }
        Wide loaded[WIDE_RUN];
        ptrdiff_t most = type == NUMBER_F32 ? VEC_LANES : WIDE_RUN;
        ptrdiff_t run = p->size - at < most ? p->size - at : most;
        const Wide *values = wide_load(type, x + at * number_size(type), loaded, run);
        for (ptrdiff_t i = 0; i < run; i++, at++) {
            Candidate next = {rank_key(values[i], type), at};
            if (bar.index >= 0 && next.key <= bar.key) {
                continue;
            }
            if (k <= SHORT) {
                count = rank_insert(list, count, k, next);
                bar = count == k ? list[k - 1] : bar;
                continue;
            }
            if (count == p->capacity) {
                list = rank_sort(list, list == room ? room + p->capacity : room, count);
                count = k;
                bar = list[k - 1];
            }
            list[count++] = next;
        }
    }
    return k <= SHORT ? list : rank_sort(list, list == room ? room + p->capacity : room, count);
}

DEFINE_KERNEL(top_k) {
    const TopParams *p = call->params;
    ptrdiff_t size = number_size(p->type);
    for (ptrdiff_t row = call->begin; row < (ptrdiff_t)call->end; row++) {
        const char *x = (const char *)call->buffers[0] + row * p->size * size;
        const Candidate *top = rank_top(p, x, call->scratch);
        for (ptrdiff_t i = 0; i < p->k; i++) {
            bytes_copy((char *)call->buffers[1] + (row * p->k + i) * size, x + top[i].index * size,
                       size);
            ((int32_t *)call->buffers[2])[row * p->k + i] = (int32_t)top[i].index;
        }
    }
    return KERNEL_OK;
}

VEC_END
