// Strided walks over dense tensors, for the `eval` of ops that move or broadcast elements.
#pragma once

#include "ir/tensor.h"

// Element i of a row-major walk over `shape` lies at `offset` plus its index times `strides`.
typedef struct Strided {
    Shape shape;
    int64_t strides[MAX_RANK];
    int64_t offset;
} Strided;

Strided strided_dense(const Shape *shape);
// A dense tensor of shape `from`, seen broadcast to `to`, with axes merged where they can be.
Strided strided_broadcast(const Shape *from, const Shape *to);
Strided strided_transpose(const Shape *shape, const int64_t *permutation);
int64_t strided_offset(const Strided *layout, int64_t index);

// Copies `count` elements of the walk over `tensor`, from `first` on, to dense memory.
void strided_read(const Strided *layout, const Tensor *tensor, int64_t first, int64_t count,
                  void *out);
// Copies the whole walk to dense memory, or from it.
void strided_gather(const Strided *layout, const Tensor *tensor, void *out);
void strided_scatter(const Strided *layout, const Tensor *tensor, const void *data);
