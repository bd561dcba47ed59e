// The place of the first extreme along an axis.
#include "kernels/kernel.h"
#include "kernels/map/narrow.h"
#include "kernels/reduce/combine.h"

VEC_BEGIN

enum { RANK_SHORT = 24 };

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

VEC_END
