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
// The entries in the order of their indices, stably; and for each entry a key, which is the same
// for entries with the same indices. Both are in scratch memory.
int64_t *sparse_sorted(Evaluation *e, const Sparse *x, const uint64_t **keys);
