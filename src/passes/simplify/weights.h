// The guards and results of weights.rules. A product is a conv, conv_transpose, dot or norm, whose
// operands begin with an input, weights and a bias. Guards read scales, and never weights.
#pragma once

#include "passes/rewrite/rule.h"

// Whether a constant varies along the last axis of a float32 or float64 `x` at most.
bool is_per_channel(const Value *constant, const Value *x);
// The same for the axis of `x` that the product sums over.
bool is_per_input(const Value *constant, const Value *x, const Value *product);
// Whether every element is small enough for its product with a weight to stay finite.
bool is_moderate(const Value *constant);
// The same for the reciprocals too.
bool is_invertible(const Value *constant);
// Whether the value is a product with constant weights, perhaps moved about, and has no other use.
bool comes_from_weights(const Value *value);
bool can_take_offset(const Value *product, const Value *offset);

// A per-channel constant as [n], or as a scalar.
Value *as_vector(Builder *b, Value *constant);
Value *reciprocal(Builder *b, Value *constant);
// The product times the scale.
Value *scale_outputs(Builder *b, const Value *product, Value *scale);
// The weights that give the product of a scaled input.
Value *scale_inputs(Builder *b, const Value *product, Value *scale);
// What an offset of the input adds to each channel of the product.
Value *product_of_offset(Builder *b, const Value *product, Value *offset);
