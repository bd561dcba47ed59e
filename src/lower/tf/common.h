// What the lowerings of TensorFlow's numeric ops share.
#pragma once

#include "lower/lowering.h"

// The type that an attribute names, or else the one declared for a result, or else `fallback`.
DType tf_result_dtype(const Op *op, const char *attr, int result, DType fallback);
// Hands over as many of `values` as the op has results.
void tf_set_results(const Op *op, Value **results, Values values);
// An operand that must have this rank.
Value *tf_operand_of_rank(Builder *b, const Op *op, int index, int rank);
// An operand that must have at least this rank.
Value *tf_operand_of_min_rank(Builder *b, const Op *op, int index, int rank);
// An integer operand with one element, as a size.
Value *tf_size_operand(Builder *b, const Op *op, int index);
// An operand that holds an axis of a tensor of this rank.
int tf_axis_operand(Builder *b, const Op *op, int index, int rank);
// A set of axes from a list. Fails on a repeated one.
Axes tf_axes(Builder *b, Ints list, int rank);

// An axis that only the run decides on is select(condition, axis, TF_NO_AXIS).
enum { TF_NO_AXIS = INT32_MIN };
// Whether a source value is used only as this operand of ops of this name.
bool tf_is_only_for(const Value *value, const char *name, int operand);

static inline Axes axes_all(int rank) {
    return (1U << rank) - 1;
}

// The channel axis that `data_format` gives for a tensor of this rank.
int tf_channel_axis(Builder *b, const Op *op, int rank);
// From the op's `data_format` to channels last, and back.
Value *tf_channels_last(Builder *b, const Op *op, Value *x);
Value *tf_channels_back(Builder *b, const Op *op, Value *x);
// Reshapes a vector so that it broadcasts along `axis` of a tensor of this rank.
Value *tf_along_axis(Builder *b, Value *vector, int axis, int rank);

// Fails now where the condition is known to be false, and else when the model runs.
void tf_check(Builder *b, Value *condition, const char *message);
void tf_check_same_size(Builder *b, Value *size, Value *other, const char *message);
void tf_check_dims(Builder *b, Value *x, Dims dims, const char *message);
void tf_check_same_shape(Builder *b, Value *x, Value *y);

// Whether a size is known, and which it is.
bool tf_known_size(const Value *size, int64_t *number);
bool tf_size_is(const Value *size, int64_t number);
// The size of an axis, which must be known.
int64_t tf_static_dim(Builder *b, Value *x, int axis);
Value *tf_ceil_div(Builder *b, Value *size, Value *divisor);

// Arithmetic with a plain number, which takes the type of x.
Value *tf_plus(Builder *b, Value *x, double number);
Value *tf_times(Builder *b, Value *x, double number);
Value *tf_over(Builder *b, Value *x, double number);
Value *tf_number_minus(Builder *b, double number, Value *x);
Value *tf_is(Builder *b, Value *x, double number);
Value *tf_is_below(Builder *b, Value *x, double number);
Value *tf_is_above(Builder *b, Value *x, double number);
Value *tf_clamp(Builder *b, Value *x, double low, double high);
Value *tf_square(Builder *b, Value *x);
// x where the condition holds, and zero elsewhere.
Value *tf_mask(Builder *b, Value *condition, Value *x);
// The complex conjugate; real numbers stay as they are.
Value *tf_conjugate(Builder *b, Value *x);
// Half floats as float32, for the inner steps of an op; other types stay.
Value *tf_widen(Builder *b, Value *x);

Value *tf_zeros(Builder *b, DType dtype, Dims dims);
// Merges axes [from, to) into one.
Value *tf_merge_axes(Builder *b, Value *x, int from, int to);
// Splits an axis into several.
Value *tf_split_axis(Builder *b, Value *x, int axis, Dims parts);
// Position `index` of an axis, which goes.
Value *tf_take(Builder *b, Value *x, int axis, int64_t index);
// Pads one axis with a constant; NULL for zero.
Value *tf_pad_axis(Builder *b, Value *x, int axis, Value *low, Value *high, Value *fill);
// int64 positions 0 .. count - 1 along `axis` of a tensor of this rank.
Value *tf_positions(Builder *b, Value *count, int axis, int rank);

// As build_segment_reduce() for a vector of ids that are not negative, but a minimum or maximum can
// be infinite, as it can in every op but the unsorted ones.
Value *tf_reduce_segments(Builder *b, Reduction kind, Value *x, Value *ids, Value *count);

// One TensorFlow op with one result, in terms of which another is defined.
Value *tf_apply(Builder *b, const char *name, Values operands, AttrList attrs);
