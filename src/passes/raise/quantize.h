// What the two kinds of quantisation share.
#pragma once

#include "passes/raise/raise.h"

// A builtin that multiplies by weights, and its operands.
typedef struct Weighted {
    const char *name;
    int input, weights, bias;
    int channel_axis; // of the weights
} Weighted;

// NULL unless the op is one, with constant float weights and bias.
const Weighted *weighted_find(const Op *op);

// Symmetric int8 weights with a scale for each slice of `axis`, or one in all if that is -1. No
// scale is below its entry of `least`, which may be NULL. NULL where a weight is not finite.
Constant *quantize_symmetric(Arena *arena, const Constant *weights, int axis, const double *least);
// A float tensor with the shape of the quantised x.
Value *lite_dequantize(Builder *b, Value *x);
// Changes the type of the op's result, and has its users read that dequantised.
Value *retype_result(Op *op, const Type *type);
