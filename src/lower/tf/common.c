// What the lowerings of TensorFlow's numeric ops share.
#include "lower/tf/common.h"

#include "ir/named.h"

#include <math.h>

// ---- Operands and attributes ----

DType tf_result_dtype(const Op *op, const char *attr, int result, DType fallback) {
    DType declared = result < op->result_count && op->results[result].type
                         ? value_dtype(&op->results[result])
                         : DT_NONE;
    return op_dtype(op, attr, declared == DT_NONE ? fallback : declared);
}

void tf_set_results(const Op *op, Value **results, Values values) {
    for (size_t i = 0; i < values.count && i < (size_t)op->result_count; i++) {
        results[i] = values.at[i];
    }
}

Value *tf_operand_of_rank(Builder *b, const Op *op, int index, int rank) {
    Value *x = op_operand(op, index);
    build_require(b, value_rank(x) == rank, "operand %d must have rank %d, but is %s", index, rank,
                  describe_type(x->type).text);
    return x;
}

Value *tf_operand_of_min_rank(Builder *b, const Op *op, int index, int rank) {
    Value *x = op_operand(op, index);
    build_require(b, value_rank(x) >= rank, "operand %d must have rank %d or more, but is %s",
                  index, rank, describe_type(x->type).text);
    return x;
}

Value *tf_size_operand(Builder *b, const Op *op, int index) {
    Value *x = op_operand(op, index);
    build_require(b,
                  dtype_is_integer(value_dtype(x)) && !size_differs(shape_count(value_shape(x)), 1),
                  "operand %d must be one integer, but is %s", index, describe_type(x->type).text);
    return build_element(b, x, 0);
}

int tf_axis_operand(Builder *b, const Op *op, int index, int rank) {
    return build_axis(b, build_known_int(b, op_operand(op, index), "the axis"), rank);
}

Axes tf_axes(Builder *b, Ints list, int rank) {
    Axes axes = 0;
    for (int i = 0; i < list.count; i++) {
        int axis = build_axis(b, list.at[i], rank);
        build_require(b, !(axes >> axis & 1), "axis %d is given twice", axis);
        axes |= 1U << axis;
    }
    return axes;
}

bool tf_is_only_for(const Value *value, const char *name, int operand) {
    FOR_EACH_USE (use, value) {
        if (use_index(use) != operand || !op_is_named(use->op, name)) {
            return false;
        }
    }
    return true;
}

// ---- Layouts ----

int tf_channel_axis(Builder *b, const Op *op, int rank) {
    static const char *const formats[] = {"NHWC", "NCHW", "NDHWC", "NCDHW", NULL};
    build_require(b, rank >= 2, "the input must have rank 2 or more, but has rank %d", rank);
    return op_choice(op, "data_format", formats, 0) % 2 ? 1 : rank - 1;
}

Value *tf_channels_last(Builder *b, const Op *op, Value *x) {
    int rank = value_rank(x);
    return build_move_axis(b, x, tf_channel_axis(b, op, rank), rank - 1);
}

Value *tf_channels_back(Builder *b, const Op *op, Value *x) {
    int rank = value_rank(x);
    return build_move_axis(b, x, rank - 1, tf_channel_axis(b, op, rank));
}

Value *tf_along_axis(Builder *b, Value *vector, int axis, int rank) {
    Dims ones = dims_repeat(build_size(b, 1), rank - 1 - axis);
    return build_reshape(b, vector, dims_join(build_dims(b, vector), ones));
}

// ---- Checks ----

void tf_check(Builder *b, Value *condition, const char *message) {
    double holds;
    if (shape_count(value_shape(condition)) == 0) {
        return;
    }
    if (value_is_splat(condition, &holds)) {
        build_require(b, holds != 0, "%s", message);
    } else {
        build_assert(b, condition, NO_VALUES, message);
    }
}

void tf_check_same_size(Builder *b, Value *size, Value *other, const char *message) {
    int64_t first, second;
    if (tf_known_size(size, &first) && tf_known_size(other, &second)) {
        build_require(b, first == second, "%s (%lld and %lld)", message, (long long)first,
                      (long long)second);
    } else if (!size->facts || !other->facts || !size_same(size->facts[0], other->facts[0])) {
        tf_check(b, build_equal(b, size, other), message);
    }
}

void tf_check_dims(Builder *b, Value *x, Dims dims, const char *message) {
    build_require(b, value_rank(x) == dims.rank, "%s (ranks %d and %d)", message, value_rank(x),
                  dims.rank);
    for (int i = 0; i < dims.rank; i++) {
        tf_check_same_size(b, build_dim(b, x, i), dims.at[i], message);
    }
}

void tf_check_same_shape(Builder *b, Value *x, Value *y) {
    tf_check_dims(b, x, build_dims(b, y), "the operands differ in shape");
}

// ---- Sizes ----

bool tf_known_size(const Value *size, int64_t *number) {
    Ints known;
    if (!value_known_ints(size, &known) || known.count != 1) {
        return false;
    }
    *number = known.at[0];
    return true;
}

bool tf_size_is(const Value *size, int64_t number) {
    int64_t known;
    return tf_known_size(size, &known) && known == number;
}

int64_t tf_static_dim(Builder *b, Value *x, int axis) {
    Size size = value_size(x, axis);
    if (!size_is_known(size)) {
        build_needs_shapes(b, "the size of axis %d of %s must be known", axis,
                           describe_type(x->type).text);
    }
    return size;
}

Value *tf_ceil_div(Builder *b, Value *size, Value *divisor) {
    if (tf_size_is(divisor, 1)) {
        return size;
    }
    return build_floor_div(b, build_add(b, size, tf_plus(b, divisor, -1)), divisor);
}

// ---- Arithmetic ----

Value *tf_plus(Builder *b, Value *x, double number) {
    return build_add(b, x, build_scalar_like(b, x, number));
}

Value *tf_times(Builder *b, Value *x, double number) {
    return build_mul(b, x, build_scalar_like(b, x, number));
}

Value *tf_over(Builder *b, Value *x, double number) {
    return build_div(b, x, build_scalar_like(b, x, number));
}

Value *tf_number_minus(Builder *b, double number, Value *x) {
    return build_sub(b, build_scalar_like(b, x, number), x);
}

Value *tf_is(Builder *b, Value *x, double number) {
    return build_equal(b, x, build_scalar_like(b, x, number));
}

Value *tf_is_below(Builder *b, Value *x, double number) {
    return build_less(b, x, build_scalar_like(b, x, number));
}

Value *tf_is_above(Builder *b, Value *x, double number) {
    return build_less(b, build_scalar_like(b, x, number), x);
}

Value *tf_clamp(Builder *b, Value *x, double low, double high) {
    Value *raised = build_max(b, x, build_scalar_like(b, x, low));
    return build_min(b, raised, build_scalar_like(b, x, high));
}

Value *tf_square(Builder *b, Value *x) {
    return build_mul(b, x, x);
}

Value *tf_mask(Builder *b, Value *condition, Value *x) {
    return build_select(b, condition, x, build_zero(b, value_dtype(x)));
}

Value *tf_conjugate(Builder *b, Value *x) {
    if (!dtype_is_complex(value_dtype(x))) {
        return x;
    }
    Value *real = build_unary(b, SCALAR_REAL, x);
    Value *imaginary = build_unary(b, SCALAR_IMAG, x);
    return build_binary(b, SCALAR_COMPLEX, real, build_unary(b, SCALAR_NEG, imaginary));
}

Value *tf_widen(Builder *b, Value *x) {
    return value_dtype(x) == DT_F16 || value_dtype(x) == DT_BF16 ? build_cast(b, x, DT_F32) : x;
}

// ---- Movement ----

Value *tf_zeros(Builder *b, DType dtype, Dims dims) {
    return build_broadcast(b, build_zero(b, dtype), dims);
}

static Value *replace_axes(Builder *b, Value *x, Dims dims, int from, int to, Dims parts) {
    Dims front = dims_join(dims_range(dims, 0, from), parts);
    return build_reshape(b, x, dims_join(front, dims_range(dims, to, dims.rank)));
}

Value *tf_merge_axes(Builder *b, Value *x, int from, int to) {
    Dims dims = build_dims(b, x);
    return replace_axes(b, x, dims, from, to, DIMS(build_dims_product(b, dims, from, to)));
}

Value *tf_split_axis(Builder *b, Value *x, int axis, Dims parts) {
    axis = build_axis(b, axis, value_rank(x));
    return replace_axes(b, x, build_dims(b, x), axis, axis + 1, parts);
}

Value *tf_take(Builder *b, Value *x, int axis, int64_t index) {
    axis = build_axis(b, axis, value_rank(x));
    Value *start = build_size(b, index);
    return build_squeeze(b, build_slice_axis(b, x, axis, start, build_size(b, 1)), 1U << axis);
}

Value *tf_pad_axis(Builder *b, Value *x, int axis, Value *low, Value *high, Value *fill) {
    axis = build_axis(b, axis, value_rank(x));
    Dims lows = dims_repeat(build_size(b, 0), value_rank(x));
    Dims highs = lows;
    lows.at[axis] = low;
    highs.at[axis] = high;
    return build_pad(b, PAD_CONSTANT, x, fill, lows, highs);
}

Value *tf_positions(Builder *b, Value *count, int axis, int rank) {
    return tf_along_axis(b, build_iota(b, DT_I64, count), axis, rank);
}

Value *tf_reduce_segments(Builder *b, Reduction kind, Value *x, Value *ids, Value *count) {
    if ((kind != REDUCE_MIN && kind != REDUCE_MAX) || !dtype_is_float(value_dtype(x))) {
        return build_segment_reduce(b, kind, x, ids, count);
    }
    Dims dims = dims_join(DIMS(count), dims_range(build_dims(b, x), 1, value_rank(x)));
    Value *start = build_scalar_like(b, x, kind == REDUCE_MIN ? INFINITY : -INFINITY);
    return build_scatter(b, kind, build_broadcast(b, start, dims), build_expand(b, ids, 1), x);
}

Value *tf_apply(Builder *b, const char *name, Values operands, AttrList attrs) {
    const Type *result = type_tensor(b->arena, DT_NONE, UNKNOWN_SHAPE);
    return lowering_build(b, name, operands, attrs, &result, 1).at[0];
}
