// Strided walks, one run of the last axis at a time.
#include "ops/movement/strided.h"

#include "base/checked.h"

Strided strided_dense(const Shape *shape) {
    Strided layout = {*shape};
    shape_strides(shape, layout.strides);
    return layout;
}

// The same walk with as few axes as can be, but at least one.
static Strided merge_axes(const Strided *layout) {
    Strided merged = {SHAPE(1), {0}, layout->offset};
    int last = 0;
    for (int axis = 0; axis < layout->shape.rank; axis++) {
        int64_t size = layout->shape.dims[axis], stride = layout->strides[axis];
        if (size == 1) {
            continue;
        }
        if (merged.shape.dims[last] != 1 && merged.strides[last] != size * stride) {
            merged.shape.dims[++last] = 1;
        }
        merged.shape.dims[last] *= size;
        merged.strides[last] = stride;
    }
    merged.shape.rank = last + 1;
    return merged;
}

Strided strided_broadcast(const Shape *from, const Shape *to) {
    Strided dense = strided_dense(from), layout = {*to};
    if (shape_count(to) == 0) {
        return layout;
    }
    for (int axis = 0; axis < from->rank; axis++) {
        layout.strides[to->rank - from->rank + axis] =
            from->dims[axis] == 1 ? 0 : dense.strides[axis];
    }
    return merge_axes(&layout);
}

Strided strided_transpose(const Shape *shape, const int64_t *permutation) {
    Strided dense = strided_dense(shape), layout = dense;
    for (int axis = 0; axis < shape->rank; axis++) {
        layout.shape.dims[axis] = shape->dims[permutation[axis]];
        layout.strides[axis] = dense.strides[permutation[axis]];
    }
    return layout;
}

int64_t strided_offset(const Strided *layout, int64_t index) {
    int64_t offset = layout->offset;
    for (int axis = layout->shape.rank - 1; axis > 0; axis--) {
        offset += index % layout->shape.dims[axis] * layout->strides[axis];
        index /= layout->shape.dims[axis];
    }
    return offset + index * layout->strides[0];
}

static inline void copy_spaced(char *to, int64_t to_step, const char *from, int64_t from_step,
                               int64_t count, int64_t size) {
    for (int64_t i = 0; i < count; i++) {
        memcpy(to + i * to_step * size, from + i * from_step * size, size);
    }
}

static void copy_run(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count,
                     int64_t size) {
    if (to_step == 1 && from_step == 1) {
        memcpy(to, from, count * size);
    } else if (size == 4) { // a constant size makes each copy one move
        copy_spaced(to, to_step, from, from_step, count, 4);
    } else if (size == 8) {
        copy_spaced(to, to_step, from, from_step, count, 8);
    } else if (size == 16) {
        copy_spaced(to, to_step, from, from_step, count, 16);
    } else if (size == 1) {
        copy_spaced(to, to_step, from, from_step, count, 1);
    } else {
        copy_spaced(to, to_step, from, from_step, count, size);
    }
}

static void walk(const Strided *layout, const Tensor *tensor, int64_t first, int64_t count,
                 char *dense, bool writes) {
    if (count == 0) {
        return;
    }
    Strided merged = merge_axes(layout);
    int64_t size = (int64_t)dtype_size(tensor->dtype);
    int64_t width = merged.shape.dims[merged.shape.rank - 1];
    int64_t step = merged.strides[merged.shape.rank - 1];
    for (int64_t done = 0, column = first % width; done < count; column = 0) {
        int64_t run = int_min(width - column, count - done);
        char *place = (char *)tensor->data + strided_offset(&merged, first + done) * size;
        if (writes) {
            copy_run(place, step, dense + done * size, 1, run, size);
        } else {
            copy_run(dense + done * size, 1, place, step, run, size);
        }
        done += run;
    }
}

void strided_read(const Strided *layout, const Tensor *tensor, int64_t first, int64_t count,
                  void *out) {
    walk(layout, tensor, first, count, out, false);
}

// A matrix of four-byte elements whose columns are dense, as the weights in a .tflite file are. A
// few columns go at a time, so that each line of the cache is used in full.
static void gather_columns(const char *from, int64_t step, int64_t rows, int64_t columns,
                           char *out) {
    enum { BLOCK = 16 };
    for (int64_t left = 0; left < columns; left += BLOCK) {
        int64_t right = int_min(left + BLOCK, columns);
        for (int64_t row = 0; row < rows; row++) {
            char *to = out + 4 * (row * columns + left);
            const char *column = from + 4 * (left * step + row);
            if (right - left == BLOCK) {
#pragma GCC unroll 16
                for (int64_t i = 0; i < BLOCK; i++) {
                    memcpy(to + 4 * i, column + 4 * i * step, 4);
                }
            } else {
                copy_spaced(to, 1, column, step, right - left, 4);
            }
        }
    }
}

void strided_gather(const Strided *layout, const Tensor *tensor, void *out) {
    Strided merged = merge_axes(layout);
    if (merged.shape.rank == 2 && merged.strides[0] == 1 && dtype_size(tensor->dtype) == 4 &&
        shape_count(&merged.shape) > 0) {
        gather_columns((const char *)tensor->data + 4 * merged.offset, merged.strides[1],
                       merged.shape.dims[0], merged.shape.dims[1], out);
        return;
    }
    walk(layout, tensor, 0, shape_count(&layout->shape), out, false);
}

void strided_scatter(const Strided *layout, const Tensor *tensor, const void *data) {
    walk(layout, tensor, 0, shape_count(&layout->shape), (char *)data, true);
}
