// Binds rn.dot to the gemm kernels.
#include "ops/product/steps.h"

#include "base/checked.h"
#include "ops/product/sums.h"

_Static_assert(GEMM_MAX_BATCH_RANK == MAX_RANK - 2, "every leading axis has room");

const Constant *product_constant_weights(const Op *op) {
    const Constant *weights = value_constant(op_operand(op, PRODUCT_WEIGHTS));
    return weights && weights->type->dtype == DT_F32 && constant_count(weights) > 0 ? weights
                                                                                    : NULL;
}

Ref product_weights(Binder *binder, const PackParams *layout, Ref source) {
    const PackedWeights *packed = binder->prepared;
    return packed ? bind_constant(binder, packed->panels) : gemm_pack_step(binder, layout, source);
}

bool product_has_kernel(const Binder *binder) {
    const Type *weights = binder->types->operands[PRODUCT_WEIGHTS];
    return weights->dtype == DT_F32 && shape_count(&weights->shape) > 0;
}

View view_transposed_if(bool transpose, const View *view) {
    View result = *view;
    for (int i = 0; transpose && i < 2; i++) {
        result.shape.dims[view->shape.rank - 1 - i] = view->shape.dims[view->shape.rank - 2 + i];
        result.strides[view->shape.rank - 1 - i] = view->strides[view->shape.rank - 2 + i];
    }
    return result;
}

static StridedAxis view_axis(const View *view, int axis) {
    return (StridedAxis){(int32_t)view->shape.dims[axis], (int32_t)view->strides[axis]};
}

static PackParams dot_layout(const Machine *machine, const Op *op, const View *operand) {
    View y = view_transposed_if(op_bool(op, "transpose_y", false), operand);
    int leading = y.shape.rank - 2;
    PackParams source = {view_axis(&y, leading), view_axis(&y, leading + 1), .batch_rank = leading};
    for (int axis = 0; axis < leading; axis++) {
        source.batch[axis] = view_axis(&y, axis);
    }
    return gemm_layout(machine, source, source.depth.size);
}

Status dot_prepare(Preparation *p, const void **prepared) {
    const Constant *constant = product_constant_weights(p->op);
    if (constant) {
        View y = view_dense(DT_F32, &constant->type->shape, (Ref){0});
        PackParams layout = dot_layout(p->machine, p->op, &y);
        *prepared = gemm_pack_constant(p, layout, layout.depth.size, 1);
    }
    return OK;
}

// The trailing axes along which the weights stay the same count as rows; the others are a batch.
static bool describe_rows(const Binder *binder, const View *x, const PackParams *layout,
                          GemmParams *params) {
    const Shape *result = &binder->types->results[0].shape;
    int x_missing = result->rank - x->shape.rank;
    int y_missing = result->rank - 2 - layout->batch_rank;
    int64_t x_steps[MAX_RANK];
    for (int axis = 0; axis < result->rank - 1; axis++) {
        bool moves = axis >= x_missing && x->shape.dims[axis - x_missing] > 1;
        x_steps[axis] = moves ? x->strides[axis - x_missing] : 0;
    }
    int batch_rank = result->rank - 2;
    while (batch_rank > 0 &&
           (batch_rank <= y_missing || layout->batch[batch_rank - 1 - y_missing].size == 1)) {
        batch_rank--;
    }
    *params = (GemmParams){.rows = (int32_t)shape_product(result, batch_rank, result->rank - 1),
                           .run_length = layout->depth.size,
                           .batch_rank = batch_rank};
    int64_t row_step = params->rows;
    int64_t weights_step = gemm_matrix_size(binder->machine, layout);
    for (int axis = batch_rank - 1; axis >= 0; axis--) {
        int64_t matrices = axis >= y_missing ? layout->batch[axis - y_missing].size : 1;
        params->batch[axis] =
            (GemmBatchAxis){(int32_t)result->dims[axis], (int32_t)x_steps[axis],
                            matrices > 1 ? (int32_t)weights_step : 0, (int32_t)row_step};
        row_step *= result->dims[axis];
        weights_step *= matrices;
    }
    int row_rank = result->rank - 1 - batch_rank;
    return (x->strides[x->shape.rank - 1] == 1 || layout->depth.size == 1) &&
           strided_axes(params->row_axes, GEMM_ROW_AXES, result->dims + batch_rank,
                        x_steps + batch_rank, row_rank);
}

bool dot_bind(Binder *binder) {
    if (!product_has_kernel(binder)) {
        return wide_dot_bind(binder);
    }
    const PackedWeights *packed = binder->prepared;
    const View *y = packed ? NULL : bind_view(binder, PRODUCT_WEIGHTS);
    PackParams layout = packed ? packed->layout : dot_layout(binder->machine, binder->op, y);
    Ref weights = product_weights(binder, &layout, y ? y->ref : (Ref){0});
    View x =
        view_transposed_if(op_bool(binder->op, "transpose_x", false), bind_view(binder, PRODUCT_X));
    GemmParams params;
    if (!describe_rows(binder, &x, &layout, &params)) {
        size_t bytes = (size_t)shape_count(&x.shape) * sizeof(float);
        View dense = view_dense(DT_F32, &x.shape, bind_temporary(binder, bytes));
        bind_copy(binder, &x, &dense);
        x = dense;
        describe_rows(binder, &x, &layout, &params); // the rows of a dense x are one axis
    }
    Ending ending = epilogue_bind(binder, &x);
    gemm_step(binder, &params, &layout, x.ref, weights, &ending);
    return true;
}
