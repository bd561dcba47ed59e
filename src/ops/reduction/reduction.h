// What the ops that combine elements share.
#pragma once

#include "kernels/reduce/params.h"
#include "ops/movement/movement.h"

const Attr *reduction_attr(Builder *b, Reduction kind);
// Refuses a kind that is not among `kinds` (bit i for kind i), or that the type cannot do.
MUST_CHECK Status require_reduction(const Inference *in, unsigned kinds);
#define KIND(name) (1u << REDUCE_##name)
#define BASIC_KINDS (KIND(SUM) | KIND(PRODUCT) | KIND(MIN) | KIND(MAX))

// The type in which `eval` accumulates.
DType reduction_wide_type(DType dtype);
// A copy of a tensor in its wide type.
Tensor reduction_widen(Arena *arena, const Tensor *tensor);
// Fills memory with the identity; for MIN and MAX of floats, infinite unless `finite`.
void reduction_fill(Reduction kind, DType dtype, bool finite, void *out, int64_t count);
// out = x combined with y. MEAN sums.
void reduction_combine(Reduction kind, DType dtype, const void *x, const void *y, void *out,
                       int64_t count);
// A step of a kernel that takes AxisParams, whose `size` and `inner` come from `split`.
void bind_axis_step(Binder *binder, KernelId kernel, AxisParams params, Split split, Ref x,
                    Ref out);
// A `cost` of one operation for each element of operand 0.
double cost_per_element(const Inference *in);
