// The places of extremes: the first one along an axis, and the k largest of each row.
#include "kernels/bytes.h"
#include "kernels/kernel.h"
#include "kernels/map/narrow.h"
#include "kernels/reduce/combine.h"

VEC_BEGIN

enum { RANK_SHORT = 24, RANK_GROUP = TOP_SLACK / 2 / sizeof(int64_t) };

// An integer that orders as the number does. NaN is the largest.
VEC_INLINE int64_t rank_key(Wide x, Number type) {
    if (!number_is_real(type)) {
        return x.integer ^ wide_order_bias(type);
    }
    int64_t size = x.integer & INT64_MAX, most = INT64_MAX, sign = x.integer >> 63;
    if (type == NUMBER_F32) { // fewer bits to sort by
        int32_t bits;
        memcpy(&bits, &(float){(float)x.real}, sizeof bits);
        size = bits & INT32_MAX;
        most = INT32_MAX;
    }
    return x.real != x.real ? most : (size ^ sign) - sign;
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

// Short rows of floats are turned into columns, a run of them at a time.
static void rank_short_rows(const AxisParams *p, const float *x, Wide *places, ptrdiff_t count,
                            float sign) {
    enum { RUN = 128 };
    float turned[RANK_SHORT * RUN];
    for (ptrdiff_t row = 0; row < count; row += RUN) {
        ptrdiff_t run = count - row < RUN ? count - row : RUN;
        combine_turn_rows(turned, RUN, x + row * p->size, run, p->size);
        rank_float_columns(&(AxisParams){.size = p->size, .inner = RUN}, turned, places + row, run,
                           sign);
    }
}

// For integers of `size` bytes that a lane holds.
VEC_INLINE void rank_lane_columns(const AxisParams *p, const char *x, Wide *places,
                                  ptrdiff_t columns, int size) {
    VecInt best[AXIS_TASK_COLUMNS / VEC_LANES], rows[AXIS_TASK_COLUMNS / VEC_LANES];
    int32_t flip = p->kind == COMBINE_MAX ? 0 : -1;
    bool is_signed = p->type == NUMBER_I8;
    for (ptrdiff_t v = 0; v * VEC_LANES < columns; v++) {
        best[v] = vec_int_splat(INT32_MIN);
        rows[v] = vec_int_splat(0);
    }
    for (int32_t row = 0; row < p->size; row++, x += (ptrdiff_t)p->inner * size) {
        for (ptrdiff_t v = 0, c = 0; c < columns; v++, c += VEC_LANES) {
            VecInt value = size == 4 ? (VecInt)vec_load_up_to((const float *)x + c, columns - c)
                                     : narrow_load(x + c, 1, is_signed, (int)(columns - c));
            VecMask wins = vec_int_less(best[v], value ^ flip);
            rows[v] = vec_int_select(wins, vec_int_splat(row), rows[v]);
            best[v] = vec_int_select(wins, value ^ flip, best[v]);
        }
    }
    for (ptrdiff_t c = 0; c < columns; c++) {
        places[c].integer = rows[c / VEC_LANES][c % VEC_LANES];
    }
}

WIDE_LOOPS static void rank_integer_columns(const AxisParams *p, const char *x,
                                            Wide *restrict places, ptrdiff_t columns) {
    Wide room[AXIS_TASK_COLUMNS];
    int64_t best[AXIS_TASK_COLUMNS];
    int64_t flip = (p->kind == COMBINE_MAX ? 0 : -1) ^ wide_order_bias(p->type);
    for (ptrdiff_t c = 0; c < columns; c++) {
        places[c].integer = 0;
        best[c] = INT64_MIN;
    }
    for (int64_t row = 0; row < p->size; row++, x += p->inner * number_size(p->type)) {
        const Wide *run = wide_load(p->type, x, room, columns);
        for (ptrdiff_t c = 0; c < columns; c++) {
            int64_t key = run[c].integer ^ flip, wins = -(int64_t)(key > best[c]);
            places[c].integer ^= (places[c].integer ^ row) & wins;
            best[c] ^= (best[c] ^ key) & wins;
        }
    }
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

// NaN never wins.
static void rank_doubles(const AxisParams *p, const double *x, Wide *places, ptrdiff_t columns) {
    double best[AXIS_TASK_COLUMNS], sign = p->kind == COMBINE_MAX ? 1 : -1;
    for (ptrdiff_t c = 0; c < columns; c++) {
        places[c].integer = 0;
        best[c] = -0x1.fffffffffffffp1023;
    }
    for (ptrdiff_t row = 0; row < p->size; row++, x += p->inner) {
        for (ptrdiff_t c = 0; c < columns; c++) {
            if (x[c] * sign > best[c]) {
                best[c] = x[c] * sign;
                places[c].integer = row;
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
    if (p->type == NUMBER_F32 && p->size <= RANK_SHORT) {
        rank_short_rows(p, (const float *)x, places, count, sign);
        return;
    }
    for (ptrdiff_t row = 0; row < count; row++, x += (ptrdiff_t)p->size * size) {
        if (p->type == NUMBER_F32) {
            places[row].integer = rank_float_row((const float *)x, p->size, sign);
        } else if (is_narrow) {
            places[row].integer = size == 1 ? rank_narrow_row(x, p->size, 1, is_signed, flip)
                                            : rank_narrow_row(x, p->size, 2, is_signed, flip);
        } else if (p->type == NUMBER_F64) {
            rank_doubles(p, (const double *)x, places + row, 1);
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
        } else if (p->type == NUMBER_F64) {
            rank_doubles(p, x, places, part.columns);
        } else if (p->type == NUMBER_I32) {
            rank_lane_columns(p, x, places, part.columns, 4);
        } else if (number_size(p->type) == 1) {
            rank_lane_columns(p, x, places, part.columns, 1);
        } else {
            rank_integer_columns(p, x, places, part.columns);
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

// A stable sort, falling: by insertion, or else by each byte in which the keys differ. Returns
// whichever of the two lists holds the result.
static Candidate *rank_sort(Candidate *list, Candidate *spare, ptrdiff_t count) {
    enum { FEW = 48, DIGITS = 256 };
    if (count <= FEW) {
        for (ptrdiff_t i = 0; i < count; i++) {
            rank_insert(list, i, count, list[i]);
        }
        return list;
    }
    int64_t largest = INT64_MIN;
    uint64_t varies = 0;
    for (ptrdiff_t i = 0; i < count; i++) {
        largest = list[i].key > largest ? list[i].key : largest;
    }
    for (ptrdiff_t i = 0; i < count; i++) {
        varies |= (uint64_t)largest - (uint64_t)list[i].key;
    }
#define RANK_DIGIT(key, shift) (((uint64_t)largest - (uint64_t)(key)) >> (shift) & (DIGITS - 1))
    uint32_t counts[DIGITS] = {0}, places[DIGITS];
    int shift = varies ? __builtin_ctzll(varies) : 0;
    for (ptrdiff_t i = 0; i < count; i++) {
        counts[RANK_DIGIT(list[i].key, shift)]++;
    }
    while (varies) {
        varies &= ~((uint64_t)(DIGITS - 1) << shift);
        int next = varies ? __builtin_ctzll(varies) : 0;
        for (uint32_t digit = 0, total = 0; digit < DIGITS; digit++) {
            places[digit] = total;
            total += counts[digit];
            counts[digit] = 0;
        }
        for (ptrdiff_t i = 0; i < count; i++) {
            Candidate moved = list[i];
            spare[places[RANK_DIGIT(moved.key, shift)]++] = moved;
            if (varies) {
                counts[RANK_DIGIT(moved.key, next)]++;
            }
        }
        shift = next;
        Candidate *sorted = spare;
        spare = list;
        list = sorted;
    }
    return list;
}

// The k-th largest of some keys, which this spoils. Both arrays have room for RANK_GROUP more. Sets
// `ties` to how many of the k largest equal it.
static int64_t rank_select(int64_t *keys, int64_t *spare, ptrdiff_t count, ptrdiff_t k,
                           ptrdiff_t *ties) {
    enum { LUCKY_ROUNDS = 24 };
    uint64_t low = 0, high = UINT64_MAX, bias = (uint64_t)INT64_MIN; // the bounds of biased keys
    for (int round = 0;; round++) {
        // Halving the bounds ends within 64 rounds, whatever the order of the keys.
        uint64_t split =
            round < LUCKY_ROUNDS ? (uint64_t)keys[count / 2] ^ bias : low + (high - low) / 2;
        int64_t pivot = (int64_t)(split ^ bias);
        ptrdiff_t above = 0, below = 0;
        // A load may have to wait for the places of the stores before it, so loads go in groups.
        // The pivot, which is kept on neither side, fills the last one.
        for (ptrdiff_t i = 0; i < RANK_GROUP; i++) {
            keys[count + i] = pivot;
        }
        for (ptrdiff_t first = 0; first < count; first += RANK_GROUP) {
            int64_t group[RANK_GROUP];
            VEC_UNROLL
            for (int i = 0; i < RANK_GROUP; i++) {
                group[i] = keys[first + i];
            }
            VEC_UNROLL
            for (int i = 0; i < RANK_GROUP; i++) {
                keys[above] = spare[below] = group[i];
                above += group[i] > pivot;
                below += group[i] < pivot;
            }
        }
        if (k <= above) {
            low = split + 1;
            count = above;
        } else if (k <= count - below) {
            *ties = k - above;
            return pivot;
        } else {
            int64_t *emptied = keys;
            keys = spare;
            spare = emptied;
            high = split - 1;
            k -= count - below;
            count = below;
        }
    }
}

// Keeps the k largest, in their order of arrival, and returns one that has the least key of them.
static Candidate rank_cut(Candidate *list, Candidate *spare, ptrdiff_t count, ptrdiff_t k) {
    int64_t *keys = (int64_t *)spare;
    for (ptrdiff_t i = 0; i < count; i++) {
        keys[i] = list[i].key;
    }
    ptrdiff_t ties;
    Candidate bar = {rank_select(keys, keys + count + RANK_GROUP, count, k, &ties), 0};
    Candidate ahead = list[0];
    for (ptrdiff_t i = 1, kept = 0; kept < k; i++) {
        Candidate next = ahead;
        ahead = list[i]; // at most the first of `spare`
        bool is_tie = (next.key == bar.key) & (ties > 0);
        list[kept] = next;
        kept += (next.key > bar.key) | is_tie;
        ties -= is_tie;
        bar.index ^= (bar.index ^ next.index) & -(int64_t)is_tie;
    }
    return bar;
}

// How many floats from the first cannot beat `bar`, in whole vectors.
VEC_INLINE ptrdiff_t rank_skip(const float *x, ptrdiff_t count, float bar) {
    ptrdiff_t at = 0;
    while (at + VEC_LANES <= count && !vec_any(~vec_less_equal(vec_load(x + at), vec_splat(bar)))) {
        at += VEC_LANES;
    }
    return at;
}

// Lists the first `count` elements.
VEC_INLINE void rank_list(const char *x, Number type, ptrdiff_t count, Candidate *list) {
    for (ptrdiff_t at = 0; at < count; at += WIDE_RUN) {
        Wide room[WIDE_RUN];
        ptrdiff_t run = count - at < WIDE_RUN ? count - at : WIDE_RUN;
        const Wide *values = wide_load(type, x + at * number_size(type), room, run);
        for (ptrdiff_t i = 0; i < run; i++) {
            list[at + i] = (Candidate){rank_key(values[i], type), at + i};
        }
    }
}

// Collects what beats the k-th best so far. A short list stays sorted; a long one is cut
// whenever it fills.
static const Candidate *rank_top(const TopParams *p, const char *x, Candidate *room) {
    enum { SHORT = 32 };
    Candidate *list = room, *spare = room + p->capacity, bar = {0, -1};
    ptrdiff_t count = 0, k = p->k;
    Number type = p->type;
    if (k > SHORT && type == NUMBER_F32) {
        rank_list(x, NUMBER_F32, count = p->capacity, list);
    } else if (k > SHORT) {
        rank_list(x, type, count = p->capacity, list);
    }
    for (ptrdiff_t at = count; at < p->size;) {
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
                bar = rank_cut(list, spare, count, k);
                count = k;
            }
            list[count++] = next;
        }
    }
    if (count > k) {
        rank_cut(list, spare, count, k);
    }
    return k <= SHORT ? list : rank_sort(list, spare, k);
}

DEFINE_KERNEL(top_k) {
    const TopParams *p = call->params;
    ptrdiff_t size = number_size(p->type), k = p->k;
    for (ptrdiff_t row = call->begin; row < (ptrdiff_t)call->end; row++) {
        const char *x = (const char *)call->buffers[0] + row * p->size * size;
        const Candidate *top = rank_top(p, x, call->scratch);
        char *values = (char *)call->buffers[1] + row * k * size;
        int32_t *indices = (int32_t *)call->buffers[2] + row * k;
        for (ptrdiff_t i = 0; i < k; i++, values += size) {
            const char *value = x + top[i].index * size;
            size == 4 ? bytes_copy(values, value, 4) : bytes_copy(values, value, size);
            indices[i] = (int32_t)top[i].index;
        }
    }
    return KERNEL_OK;
}

VEC_END
