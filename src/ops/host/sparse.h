// Sparse tensors as host ops receive them: indices [count, rank], values [count] and a shape.
#pragma once

#include "ops/host/host.h"

#define SPARSE_OPERANDS "indices:i64[n,r] values:T[n] shape:i64[r] "

typedef struct Sparse {
    int64_t count, rank;
    const int64_t *indices, *shape;
    const Tensor *values;
} Sparse;

// These unwind where the three do not agree; the second also where an index is outside the shape.
Sparse sparse_operands(const Evaluation *e, int indices, int values, int shape);
Sparse sparse_checked(const Evaluation *e, int indices, int values, int shape);
// Orders two entries of a Sparse by their indices, for host_sorted_indices().
int sparse_order(const void *sparse, int64_t a, int64_t b);
