// Strided views of tensors.
#include "ops/bind.h"

View view_dense(DType dtype, const Shape *shape, Ref ref) {
    View view = {dtype, *shape, .ref = ref};
    shape_strides(shape, view.strides);
    return view;
}

// Whether the axes in [0, end) fold into one, and its stride: `fallback` if all have size 1.
static bool fold_axes(const View *view, int end, int64_t fallback, int64_t *stride) {
    int64_t count = 1;
    *stride = fallback;
    for (int i = end - 1; i >= 0; i--) {
        if (view->shape.dims[i] == 1) {
            continue;
        }
        *stride = count == 1 ? view->strides[i] : *stride;
        if (view->strides[i] != *stride * count) {
            return false;
        }
        count *= view->shape.dims[i];
    }
    return true;
}

bool view_is_dense(const View *view) {
    int64_t stride = 0;
    return (fold_axes(view, view->shape.rank, 1, &stride) && stride == 1) ||
           shape_count(&view->shape) == 0;
}

int64_t view_row_stride(const View *view) {
    int last = view->shape.rank - 1;
    int64_t columns = last < 0 ? 1 : view->shape.dims[last];
    if (last < 0 || shape_count(&view->shape) == 0) {
        return columns;
    }
    int64_t stride = 0;
    bool is_rows =
        (columns == 1 || view->strides[last] == 1) && fold_axes(view, last, columns, &stride);
    return is_rows && stride >= columns ? stride : -1;
}

bool view_reshape(const View *view, const Shape *shape, View *reshaped) {
    View result = view_dense(view->dtype, shape, view->ref);
    // From the innermost axis: `rest` elements at `stride` remain of a run of old axes that fold.
    int from = view->shape.rank;
    int64_t rest = 1;
    int64_t stride = 1;
    for (int axis = view_is_dense(view) ? -1 : shape->rank - 1; axis >= 0; axis--) {
        int64_t size = shape->dims[axis];
        while (rest % size != 0) {
            if (--from < 0) {
                return false;
            }
            if (view->shape.dims[from] == 1) {
                continue;
            }
            stride = rest == 1 ? view->strides[from] : stride;
            if (view->strides[from] != stride * rest) {
                return false;
            }
            rest *= view->shape.dims[from];
        }
        result.strides[axis] = stride;
        stride *= size;
        rest /= size;
    }
    *reshaped = result;
    return true;
}
