// What the ops that move, index and reduce elements share.
#pragma once

#include "kernels/index.h"
#include "ops/bind.h"
#include "ops/build.h"

// ---- Inference ----

// Reads `count` size operands from `first` on as a shape, and refuses negative ones.
MUST_CHECK Status infer_sizes(const Inference *in, int first, int count, Shape *shape);
// Reads and checks the `axis` attribute.
MUST_CHECK Status infer_axis(const Inference *in, int rank, int *axis);
// Result 0 is operand 0's kind of element in `shape`. An axis of scales moves to `quant_axis`.
MUST_CHECK Status infer_moved(Inference *in, const Shape *shape, int quant_axis);
// The axis of an operand's scales; -1 where there is none.
int type_quant_axis(const Type *type);
MUST_CHECK Status require_same_dtype(const Type *x, const Type *y);
MUST_CHECK Status require_indices(const Type *indices);
// The shape that `indices` picks out of x, as in gather_nd.
MUST_CHECK Status infer_picked(const Type *x, const Type *indices, Shape *shape);
// Of two sizes that must be equal, the one that says more.
Size size_join(Size a, Size b);
// Adds from->dims[first..end) to a shape.
void shape_append(Shape *shape, const Shape *from, int first, int end);
// An `identity` for ops that change nothing unless they change the type.
Value *identity_if_same_type(const Op *op);

// ---- Evaluation ----

static inline int64_t tensor_index(const Tensor *indices, int64_t at) {
    return indices->dtype == DT_I32 ? ((const int32_t *)indices->data)[at]
                                    : ((const int64_t *)indices->data)[at];
}

MUST_CHECK Status require_in_range(int64_t index, int64_t limit);
// Which slice of x row `row` of gather_nd's indices names.
MUST_CHECK Status locate_slice(const Tensor *x, const Tensor *indices, int64_t row, int64_t *slice);

// A shape as three sizes: before an axis, along it, and after it.
typedef struct Split {
    int64_t outer, size, inner;
} Split;
Split shape_split(const Shape *shape, int axis);

// ---- Building and binding ----

// `leading`, then the sizes of both lists, in the builder's arena.
Values sized_operands(Builder *b, Values leading, Dims first, Dims second);
// The part of a view that starts `start` along an axis and has `size` there.
View view_narrow(const View *view, int axis, int64_t start, int64_t size);
// Result 0 as a dense copy of operand 0 that the op may change: the operand itself, if it is spent.
const View *bind_updated(Binder *binder);
// Describes operand 1 as picks of `depth` indices into x from `axis` on, and dense slices.
IndexParams bind_indices(Binder *binder, const Shape *x, int axis, int depth, Ref *indices);
// A view broadcast to a shape.
View view_broadcast(const View *view, const Shape *shape);

// Whether the scalar kernels take the type: see kernels/wide.h.
static inline bool dtype_is_number(DType dtype) {
    return dtype >= DT_BOOL && dtype <= DT_F64 && dtype != DT_F16 && dtype != DT_BF16;
}
