// Binds rn.dot for float64 and the integers of 32 and 64 bits.
#include "kernels/product/wide_dot.h"
#include "ops/movement/movement.h"
#include "ops/product/steps.h"
#include "ops/product/sums.h"

bool wide_dot_bind(Binder *binder) {
    DType dtype = binder->types->results[0].dtype;
    if (dtype == DT_F32 || !dtype_is_number(dtype) || dtype_size(dtype) < 4 ||
        shape_count(&binder->types->operands[PRODUCT_WEIGHTS]->shape) == 0) {
        return false;
    }
    View x =
        view_transposed_if(op_bool(binder->op, "transpose_x", false), bind_view(binder, PRODUCT_X));
    View y = view_transposed_if(op_bool(binder->op, "transpose_y", false),
                                bind_view(binder, PRODUCT_WEIGHTS));
    const View *out = bind_result(binder, 0);
    int rows = out->shape.rank - 2;
    int64_t depth = x.shape.dims[x.shape.rank - 1], columns = out->shape.dims[rows + 1];
    if (columns > 1 && y.strides[y.shape.rank - 1] != 1) {
        View dense = view_dense(dtype, &y.shape,
                                bind_temporary(binder, shape_count(&y.shape) * dtype_size(dtype)));
        bind_copy(binder, &y, &dense);
        y = dense;
    }
    Shape x_shape = out->shape, y_shape = out->shape;
    x_shape.dims[rows + 1] = y_shape.dims[rows] = depth;
    x = view_broadcast(&x, &x_shape);
    y = view_broadcast(&y, &y_shape);
    View bias = view_broadcast(bind_view(binder, PRODUCT_BIAS), &SHAPE(columns));
    WideDotParams params = {dtype,
                            depth,
                            columns,
                            x.strides[rows + 1],
                            y.strides[rows],
                            bias.strides[0],
                            view_row_stride(out),
                            rows + 1};
    for (int axis = 0; axis <= rows; axis++) {
        params.axes[axis].size = out->shape.dims[axis];
        params.axes[axis].x_step = x.strides[axis];
        params.axes[axis].y_step = axis < rows ? y.strides[axis] : 0;
    }
    bind_step(binder, &(StepSpec){KERNEL_wide_dot, STEP_PARAMS(params),
                                  STEP_BUFFERS(x.ref, y.ref, bias.ref, out->ref),
                                  .tasks = shape_count(&out->shape) / columns,
                                  .cycles = (double)shape_count(&out->shape) * (double)depth / 4});
    return true;
}
