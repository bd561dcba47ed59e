// What the descriptors of products share: checks, and sums of products for `eval`, in the widest
// type of the operands' kind (double, double complex, or 64-bit integers that wrap).
#pragma once

#include "ops/op.h"

enum { PRODUCT_X, PRODUCT_WEIGHTS, PRODUCT_BIAS, PRODUCT_RESIDUAL };

// Checks the types of the first three operands, and the bias against the result's shape, which
// the caller has set. Sets the result's type.
MUST_CHECK Status product_infer_type(Inference *in);

typedef struct Sums {
    Evaluation *evaluation;
    DType dtype; // of the three below
    const void *x, *weights;
    void *result;
} Sums;

// Widens the operands, and starts each sum at its bias.
Sums sums_begin(Evaluation *e);
// result[to + i] += x[from] * weights[first + i * step], for i below `count`.
void sums_add(const Sums *sums, int64_t to, int64_t from, int64_t first, int64_t step,
              int64_t count);
// Lets a long evaluation be interrupted, every so many rows.
MUST_CHECK Status sums_poll(const Sums *sums, int64_t row);
// Writes the op's result, after its epilogue.
void sums_end(const Sums *sums);
