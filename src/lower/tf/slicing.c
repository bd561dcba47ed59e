// Slices, and updates of slices.
#include "lower/tf/common.h"

static bool is_nonnegative(Builder *b, const Value *size) {
    int64_t known;
    if (tf_known_size(size, &known)) {
        return known >= 0;
    }
    return size->facts && size_is_nonnegative(b->module->symbols, size->facts[0]);
}

// `size`, or `instead` where that is negative; decided now if it can be, to keep sizes known.
static Value *unless_negative(Builder *b, Value *size, Value *instead) {
    int64_t known;
    if (is_nonnegative(b, size)) {
        return size;
    }
    if (tf_known_size(size, &known)) {
        return instead;
    }
    return build_select(b, tf_is_below(b, size, 0), instead, size);
}

static Value *lower_slice(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    Dims starts = build_unpack_dims(b, tf_operand_of_rank(b, op, 1, 1));
    Dims sizes = build_unpack_dims(b, tf_operand_of_rank(b, op, 2, 1));
    build_require(b, starts.rank == value_rank(x) && sizes.rank == value_rank(x),
                  "begin and size must have one element for each axis of %s",
                  describe_type(x->type).text);
    for (int i = 0; i < sizes.rank; i++) {
        if (!is_nonnegative(b, sizes.at[i])) {
            tf_check(b, tf_is_above(b, sizes.at[i], -2), "a size must be -1 or more");
            Value *rest = build_sub(b, build_dim(b, x, i), starts.at[i]);
            sizes.at[i] = unless_negative(b, sizes.at[i], rest);
        }
    }
    return build_slice(b, x, starts, sizes, (Ints){0});
}

// ---- Strided slices ----

// A slice of each axis, and the shape that new and shrunk axes then make of it.
typedef struct Selection {
    Dims starts, sizes, steps, result;
} Selection;

static void select_axis(Selection *s, Value *start, Value *size, Value *step, bool kept) {
    dims_push(&s->starts, start);
    dims_push(&s->sizes, size);
    dims_push(&s->steps, step);
    if (kept) {
        dims_push(&s->result, size);
    }
}

// A bound that counts from the end if negative, within [low, low + length].
static Value *clamp_bound(Builder *b, Value *bound, Value *length, Value *low) {
    int64_t known;
    Value *high = build_add(b, length, low);
    if (tf_known_size(bound, &known)) {
        if (known >= MAX_ELEMENTS || known < -MAX_ELEMENTS) {
            return known < 0 ? low : high;
        }
        if (known == 0 && tf_size_is(low, 0)) {
            return bound;
        }
        return known < 0 ? build_max(b, build_add(b, length, bound), low)
                         : build_min(b, bound, high);
    }
    if (is_nonnegative(b, bound)) {
        return build_min(b, bound, high);
    }
    Value *place = unless_negative(b, bound, build_add(b, length, bound));
    return build_min(b, build_max(b, place, low), high);
}

// begin:end:step of an axis, where a NULL bound is left out.
static void select_range(Builder *b, Selection *s, Value *length, Value *begin, Value *end,
                         Value *step) {
    Value *zero = build_size(b, 0);
    tf_check(b, build_binary(b, SCALAR_NOT_EQUAL, step, zero), "a stride must not be 0");
    if (!begin && !end && (tf_size_is(step, 1) || tf_size_is(step, -1))) {
        select_axis(s, tf_size_is(step, 1) ? zero : tf_plus(b, length, -1), length, step, true);
        return;
    }
    Value *start, *span;
    if (is_nonnegative(b, step)) {
        start = begin ? clamp_bound(b, begin, length, zero) : zero;
        Value *stop = end ? clamp_bound(b, end, length, zero) : length;
        span = tf_size_is(start, 0) ? stop : build_max(b, build_sub(b, stop, start), zero);
    } else {
        Value *backward = tf_is_below(b, step, 0);
        Value *low = build_select(b, backward, build_size(b, -1), zero);
        Value *high = build_add(b, length, low);
        start = begin ? clamp_bound(b, begin, length, low) : build_select(b, backward, high, low);
        Value *stop = end ? clamp_bound(b, end, length, low) : build_select(b, backward, low, high);
        Value *direction = build_unary(b, SCALAR_SIGN, step);
        span = build_max(b, build_mul(b, build_sub(b, stop, start), direction), zero);
    }
    select_axis(s, start, tf_ceil_div(b, span, build_unary(b, SCALAR_ABS, step)), step, true);
}

static void select_whole(Builder *b, Selection *s, Dims dims, int count) {
    for (int i = 0; i < count; i++) {
        Value *length = dims.at[s->starts.rank];
        select_axis(s, build_size(b, 0), length, build_size(b, 1), true);
    }
}

static Selection read_selection(Builder *b, const Op *op, Dims dims) {
    Value *begins = tf_operand_of_rank(b, op, 1, 1);
    Value *ends = tf_operand_of_rank(b, op, 2, 1);
    Value *strides = tf_operand_of_rank(b, op, 3, 1);
    int64_t count = tf_static_dim(b, strides, 0);
    build_require(b, count < 32, "the slice has too many parts");
    tf_check_same_shape(b, begins, strides);
    tf_check_same_shape(b, ends, strides);
    uint32_t present = (1U << count) - 1;
    uint32_t open_begin = (uint32_t)op_int(op, "begin_mask", 0);
    uint32_t open_end = (uint32_t)op_int(op, "end_mask", 0);
    uint32_t shrink = (uint32_t)op_int(op, "shrink_axis_mask", 0);
    uint32_t ellipsis = (uint32_t)op_int(op, "ellipsis_mask", 0) & present;
    uint32_t new_axis = (uint32_t)op_int(op, "new_axis_mask", 0) & present;
    build_require(b, !(ellipsis & (ellipsis - 1)), "the slice has more than one ellipsis");
    int unnamed = dims.rank - __builtin_popcount(present & ~ellipsis & ~new_axis);
    build_require(b, unnamed >= 0, "the slice has too many parts for rank %d", dims.rank);

    Selection s = {0};
    for (int i = 0; i < count; i++) {
        if (ellipsis >> i & 1) {
            select_whole(b, &s, dims, unnamed);
        } else if (new_axis >> i & 1) {
            dims_push(&s.result, build_size(b, 1));
        } else if (shrink >> i & 1) {
            tf_check(b, tf_is_above(b, build_element(b, strides, i), 0),
                     "the stride of a single index must be positive");
            Value *index = build_element(b, begins, i);
            Value *from_end = build_add(b, index, dims.at[s.starts.rank]);
            Value *one = build_size(b, 1);
            index = unless_negative(b, index, from_end);
            int64_t at, length;
            build_require(b,
                          !tf_known_size(index, &at) ||
                              !tf_known_size(dims.at[s.starts.rank], &length) ||
                              (at >= 0 && at < length),
                          "the index of axis %d is out of range", s.starts.rank);
            select_axis(&s, index, one, one, false);
        } else {
            Value *begin = open_begin >> i & 1 ? NULL : build_element(b, begins, i);
            Value *end = open_end >> i & 1 ? NULL : build_element(b, ends, i);
            select_range(b, &s, dims.at[s.starts.rank], begin, end, build_element(b, strides, i));
        }
    }
    select_whole(b, &s, dims, dims.rank - s.starts.rank);
    return s;
}

static Value *selected_positions(Builder *b, const Selection *s, int axis) {
    Value *counts = build_iota(b, DT_I64, s->sizes.at[axis]);
    return build_add(b, build_mul(b, counts, s->steps.at[axis]), s->starts.at[axis]);
}

static Value *apply_selection(Builder *b, Value *x, Selection s) {
    Ints steps = {s.steps.rank};
    for (int i = 0; i < steps.count; i++) {
        if (!tf_known_size(s.steps.at[i], &steps.at[i])) {
            x = build_gather(b, x, selected_positions(b, &s, i), i, 0);
            s.starts.at[i] = build_size(b, 0);
            steps.at[i] = 1;
        }
    }
    return build_slice(b, x, s.starts, s.sizes, steps);
}

static Value *lower_strided_slice(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    Selection s = read_selection(b, op, build_dims(b, x));
    return build_reshape(b, apply_selection(b, x, s), s.result);
}

// x with `update` broadcast into the selected part.
static Value *strided_update(Builder *b, const Op *op, Value *x, Value *update) {
    Dims dims = build_dims(b, x);
    Selection s = read_selection(b, op, dims);
    update = build_reshape(b, build_broadcast(b, update, s.result), s.sizes);
    bool contiguous = true;
    for (int i = 0; i < s.steps.rank; i++) {
        contiguous = contiguous && tf_size_is(s.steps.at[i], 1);
    }
    if (contiguous) {
        return build_update_slice(b, x, update, s.starts);
    }
    Value *count = build_dims_product(b, dims, 0, dims.rank);
    Value *places = apply_selection(b, build_reshape(b, build_iota(b, DT_I32, count), dims), s);
    Value *flat = build_scatter(b, REDUCE_REPLACE, build_reshape(b, x, DIMS(count)),
                                build_expand(b, places, dims.rank), update);
    return build_reshape(b, flat, dims);
}

static Value *lower_strided_update(Builder *b, const Op *op) {
    return strided_update(b, op, op_operand(op, 0), op_operand(op, 4));
}

static Value *lower_strided_slice_grad(Builder *b, const Op *op) {
    Value *gradient = op_operand(op, 4);
    Dims dims = build_unpack_dims(b, tf_operand_of_rank(b, op, 0, 1));
    return strided_update(b, op, tf_zeros(b, value_dtype(gradient), dims), gradient);
}

// ---- XLA's slices, which clamp their starts ----

static Dims clamped_starts(Builder *b, Value *x, Value *indices, Dims sizes) {
    Dims starts = build_unpack_dims(b, indices);
    build_require(b, starts.rank == value_rank(x) && sizes.rank == starts.rank,
                  "there must be one index and one size for each axis");
    for (int i = 0; i < starts.rank; i++) {
        Value *last = build_sub(b, build_dim(b, x, i), sizes.at[i]);
        starts.at[i] = build_min(b, build_max(b, starts.at[i], build_size(b, 0)), last);
    }
    return starts;
}

static Value *lower_dynamic_slice(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    Dims sizes = build_unpack_dims(b, op_operand(op, 2));
    return build_slice(b, x, clamped_starts(b, x, op_operand(op, 1), sizes), sizes, (Ints){0});
}

static Value *lower_dynamic_update_slice(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    Value *update = op_operand(op, 1);
    Dims starts = clamped_starts(b, x, op_operand(op, 2), build_dims(b, update));
    return build_update_slice(b, x, update, starts);
}

const Lowering tf_slicing_lowerings[] = {
    {"tf.Slice", lower_slice},
    {"tf.StridedSlice", lower_strided_slice},
    {"tf.StridedSliceGrad", lower_strided_slice_grad},
    {"tf.TensorStridedSliceUpdate", lower_strided_update},
    {"tf.XlaDynamicSlice", lower_dynamic_slice},
    {"tf.XlaDynamicUpdateSlice", lower_dynamic_update_slice},
    {0},
};
