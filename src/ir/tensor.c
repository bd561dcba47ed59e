// Shapes and dense tensors.
#include "ir/tensor.h"

#include "base/checked.h"

#include <inttypes.h>
#include <stdio.h>

bool shape_is_static(const Shape *shape) {
    for (int i = 0; i < shape->rank; i++) {
        if (shape->dims[i] < 0) {
            return false;
        }
    }
    return shape->rank != RANK_UNKNOWN;
}

bool shape_equal(const Shape *a, const Shape *b) {
    if (a->rank != b->rank) {
        return false;
    }
    for (int i = 0; i < a->rank; i++) {
        if (a->dims[i] != b->dims[i]) {
            return false;
        }
    }
    return true;
}

bool shape_compatible(const Shape *a, const Shape *b) {
    if (a->rank != b->rank) {
        return a->rank == RANK_UNKNOWN || b->rank == RANK_UNKNOWN;
    }
    for (int i = 0; i < a->rank; i++) {
        if (size_differs(a->dims[i], b->dims[i])) {
            return false;
        }
    }
    return true;
}

int64_t shape_product(const Shape *shape, int from, int to) {
    int64_t product = 1;
    for (int i = from; i < to; i++) {
        if (shape->dims[i] < 0 || !CHECKED_MUL(product, shape->dims[i], &product)) {
            return SIZE_UNKNOWN;
        }
    }
    return product;
}

int64_t shape_count(const Shape *shape) {
    return shape->rank == RANK_UNKNOWN ? SIZE_UNKNOWN : shape_product(shape, 0, shape->rank);
}

Status shape_check(const Shape *shape) {
    REQUIRE(shape_is_static(shape), RN_INVALID_ARGUMENT, "the shape %s has a negative or free size",
            describe(DT_NONE, shape).text);
    // An empty tensor's other sizes count too, or loops and strides over them could overflow.
    int64_t count = 1;
    for (int i = 0; i < shape->rank; i++) {
        REQUIRE(CHECKED_MUL(count, int_max(shape->dims[i], 1), &count) && count <= MAX_ELEMENTS,
                RN_EXHAUSTED, "the shape %s is past the limit of %d elements in a tensor",
                describe(DT_NONE, shape).text, MAX_ELEMENTS);
    }
    return OK;
}

void shape_push(Shape *shape, Size size) {
    if (shape->rank < 0 || shape->rank >= MAX_RANK) {
        status_unwind(fail(RN_UNSUPPORTED, "a tensor is past the limit of %d axes", MAX_RANK));
    }
    shape->dims[shape->rank++] = size;
}

Shape shape_stacked(Size length, const Shape *row) {
    Shape shape = SHAPE(length);
    for (int axis = 0; axis < row->rank; axis++) {
        shape_push(&shape, row->dims[axis]);
    }
    return row->rank == RANK_UNKNOWN ? UNKNOWN_SHAPE : shape;
}

bool shape_fix_free_sizes(Shape *shape) {
    bool any = false;
    for (int i = 0; i < shape->rank; i++) {
        if (shape->dims[i] < 0) {
            shape->dims[i] = 1;
            any = true;
        }
    }
    return any;
}

void shape_strides(const Shape *shape, int64_t strides[MAX_RANK]) {
    int64_t stride = 1;
    for (int i = shape->rank - 1; i >= 0; i--) {
        strides[i] = stride;
        stride *= shape->dims[i];
    }
}

Description describe(DType dtype, const Shape *shape) {
    Description description;
    char *at = description.text;
    char *end = at + sizeof description.text;
    at += snprintf(at, end - at, "%s[%s", dtype_name(dtype), shape->rank < 0 ? "..." : "");
    for (int i = 0; i < shape->rank; i++) {
        const char *comma = i ? "," : "";
        at += size_is_known(shape->dims[i])
                  ? snprintf(at, end - at, "%s%" PRId64, comma, shape->dims[i])
                  : snprintf(at, end - at, "%s?", comma);
    }
    snprintf(at, end - at, "]");
    return description;
}

Tensor tensor_create(Arena *arena, DType dtype, const Shape *shape) {
    status_unwind_if(shape_check(shape));
    Tensor tensor = {dtype, *shape, NULL};
    tensor.data = arena_buffer(arena, tensor_bytes(&tensor));
    return tensor;
}

Tensor tensor_clone(Arena *arena, const Tensor *tensor) {
    Tensor clone = tensor_create(arena, tensor->dtype, &tensor->shape);
    size_t bytes = tensor_bytes(&clone);
    if (bytes) {
        memcpy(clone.data, tensor->data, bytes);
    }
    String *strings = clone.data;
    for (size_t i = 0; clone.dtype == DT_STRING && i < bytes / sizeof *strings; i++) {
        strings[i].data = arena_copy(arena, strings[i].data, strings[i].size);
    }
    return clone;
}
