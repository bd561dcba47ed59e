// The guards and results of windows.rules and dilation.rules.
#pragma once

#include "passes/rewrite/rule.h"

// The conv or pool on the operand of `padded`; NULL where its window cannot take that padding.
Value *absorb_padding(Builder *b, const Value *result, const Value *padded);
// The same through a reshape that only adds and removes axes of size 1.
Value *absorb_reshaped_padding(Builder *b, const Value *conv, const Value *reshaped);
// Whether this is a maximum, and no element of `x` is below the padding's value.
bool never_wins(const Value *padding, const Value *x, const Value *pool);
// The conv or pool on `x`, which lacks an axis of its input that the window does nothing along,
// with that axis put back; NULL where `x` is another shape.
Value *without_unit_axis(Builder *b, const Value *result, Value *x);

// A transposed convolution as a conv; NULL where it has strides, or its sizes might not suit.
Value *as_plain_conv(Builder *b, const Value *transposed);

// Whether `there` moves blocks of space to the batch, and `back` and `whole` undo that.
bool is_dilation(const Value *there, const Value *conv, const Value *back, const Value *whole);
bool only_feeds_slice(const Value *value);
// `cropped` is a slice of `whole`, or NULL.
Value *build_dilated_conv(Builder *b, const Value *there, const Value *conv, const Value *whole,
                          const Value *cropped);
