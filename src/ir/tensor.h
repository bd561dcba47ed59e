// Shapes, and dense row-major tensors.
#pragma once

#include "ir/dtype.h"
#include "ir/size.h"

enum { MAX_RANK = 12, RANK_UNKNOWN = -1 };
// Kernels count elements in 32 bits.
#define MAX_ELEMENTS INT32_MAX

typedef struct Shape {
    int rank;
    Size dims[MAX_RANK];
} Shape;

#define SHAPE(...) ((Shape){(int)COUNT_OF(((Size[]){__VA_ARGS__})), {__VA_ARGS__}})
#define SCALAR_SHAPE ((Shape){0})
#define UNKNOWN_SHAPE ((Shape){.rank = RANK_UNKNOWN})

// Whether the rank and every size are known.
bool shape_is_static(const Shape *shape);
// The same rank and entries, unknown ones included.
bool shape_equal(const Shape *a, const Shape *b);
// Whether the two could be equal at run time.
bool shape_compatible(const Shape *a, const Shape *b);
// The product of dims[from..to), or of all; SIZE_UNKNOWN if one is not known, or on overflow.
int64_t shape_product(const Shape *shape, int from, int to);
int64_t shape_count(const Shape *shape);
// Fails unless the shape is static and within MAX_ELEMENTS.
MUST_CHECK Status shape_check(const Shape *shape);
// Unwinds past MAX_RANK.
void shape_push(Shape *shape, Size size);
// The shape of `length` such rows. Unwinds past MAX_RANK.
Shape shape_stacked(Size length, const Shape *row);
// Takes each free size as 1; returns whether there was any. An unknown rank stays so.
bool shape_fix_free_sizes(Shape *shape);
// Row-major strides in elements.
void shape_strides(const Shape *shape, int64_t strides[MAX_RANK]);

// For messages: describe(DT_F32, &shape).text is "float32[?,49,10]"; DT_NONE gives the shape alone.
typedef struct Description {
    char text[16 + 21 * MAX_RANK];
} Description;
Description describe(DType dtype, const Shape *shape);

// Owns nothing. `data` is never NULL, even with no elements.
typedef struct Tensor {
    DType dtype;
    Shape shape;
    void *data;
} Tensor;

static inline int64_t tensor_count(const Tensor *tensor) {
    return shape_count(&tensor->shape);
}

static inline size_t tensor_bytes(const Tensor *tensor) {
    return (size_t)tensor_count(tensor) * dtype_size(tensor->dtype);
}

// Not zeroed. Unwinds if shape_check() fails.
Tensor tensor_create(Arena *arena, DType dtype, const Shape *shape);
// Copies the bytes of strings too.
Tensor tensor_clone(Arena *arena, const Tensor *tensor);
