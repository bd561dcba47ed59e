// Checks and wide sums for the descriptors of products.
#include "ops/product/sums.h"

#include "ops/product/epilogue.h"

#include <complex.h>

enum { ROWS_BETWEEN_POLLS = 64 };

Status product_infer_type(Inference *in) {
    DType dtype = in->operands[PRODUCT_X]->dtype;
    REQUIRE(dtype_is_plain(dtype) && dtype != DT_BOOL, RN_INVALID_ARGUMENT, "cannot multiply %s",
            dtype_name(dtype));
    for (int i = PRODUCT_WEIGHTS; i <= PRODUCT_BIAS; i++) {
        REQUIRE(in->operands[i]->dtype == dtype, RN_INVALID_ARGUMENT, "the operands mix %s with %s",
                dtype_name(dtype), dtype_name(in->operands[i]->dtype));
    }
    const Shape *bias = &in->operands[PRODUCT_BIAS]->shape;
    const Shape *result = &in->results[0].shape;
    bool has_slopes = op_epilogue(in->op).activation == ACTIVATION_PRELU;
    REQUIRE((has_slopes ? bias->rank == 2 && bias->dims[0] == 2 : bias->rank <= 1) &&
                (bias->rank == 0 ||
                 !size_differs(bias->dims[bias->rank - 1], result->dims[result->rank - 1])),
            RN_INVALID_ARGUMENT, "a bias of %s does not suit a result of %s",
            describe(DT_NONE, bias).text, describe(DT_NONE, result).text);
    in->results[0].dtype = dtype;
    return epilogue_infer(in);
}

static void convert(DType to_type, void *to, size_t at, const Tensor *from, size_t index) {
    if (dtype_is_integer(to_type)) {
        element_set_int(to_type, to, at, element_get_int(from->dtype, from->data, index));
    } else if (dtype_is_float(to_type)) {
        element_set(to_type, to, at, element_get(from->dtype, from->data, index));
    } else {
        for (size_t part = 0; part < 2; part++) {
            double value =
                element_get(from->dtype == DT_C64 ? DT_F32 : DT_F64, from->data, 2 * index + part);
            element_set(to_type == DT_C64 ? DT_F32 : DT_F64, to, 2 * at + part, value);
        }
    }
}

static const void *widen(Arena *arena, DType dtype, const Tensor *tensor) {
    if (tensor->dtype == dtype) {
        return tensor->data;
    }
    Tensor wide = tensor_create(arena, dtype, &tensor->shape);
    for (size_t i = 0, count = (size_t)tensor_count(tensor); i < count; i++) {
        convert(dtype, wide.data, i, tensor, i);
    }
    return wide.data;
}

Sums sums_begin(Evaluation *e) {
    const Tensor *result = &e->results[0];
    DType dtype = dtype_is_integer(result->dtype) ? DT_I64
                  : dtype_is_float(result->dtype) ? DT_F64
                                                  : DT_C128;
    Sums sums = {e, dtype, widen(e->scratch, dtype, &e->operands[PRODUCT_X]),
                 widen(e->scratch, dtype, &e->operands[PRODUCT_WEIGHTS]),
                 tensor_create(e->scratch, dtype, &result->shape).data};
    const Tensor *bias = &e->operands[PRODUCT_BIAS];
    size_t period = bias->shape.rank ? (size_t)bias->shape.dims[bias->shape.rank - 1] : 1;
    for (size_t i = 0, count = (size_t)tensor_count(result); i < count; i++) {
        convert(dtype, sums.result, i, bias, i % period);
    }
    return sums;
}

#define ADD_PRODUCTS(type)                                                                         \
    type factor = ((const type *)sums->x)[from];                                                   \
    for (int64_t i = 0; i < count; i++) {                                                          \
        ((type *)sums->result)[to + i] +=                                                          \
            factor * ((const type *)sums->weights)[first + i * step];                              \
    }

void sums_add(const Sums *sums, int64_t to, int64_t from, int64_t first, int64_t step,
              int64_t count) {
    if (sums->dtype == DT_F64) {
        ADD_PRODUCTS(double)
    } else if (sums->dtype == DT_I64) {
        ADD_PRODUCTS(uint64_t)
    } else {
        ADD_PRODUCTS(double complex)
    }
}

Status sums_poll(const Sums *sums, int64_t row) {
    Evaluation *e = sums->evaluation;
    return e->poll && row % ROWS_BETWEEN_POLLS == ROWS_BETWEEN_POLLS - 1 ? e->poll(e) : OK;
}

static void finish_floats(const Evaluation *e, const double *sums) {
    Epilogue epilogue = op_epilogue(e->op);
    const float *residual = op_has_residual(e->op) ? e->operands[PRODUCT_RESIDUAL].data : NULL;
    float *result = e->results[0].data;
    const Tensor *bias = &e->operands[PRODUCT_BIAS];
    for (int64_t i = 0, count = tensor_count(&e->results[0]); i < count; i++) {
        if (epilogue.activation == ACTIVATION_PRELU) {
            int64_t columns = bias->shape.dims[1];
            epilogue.slope = ((const float *)bias->data)[columns + i % columns];
        }
        result[i] = (float)epilogue_apply(&epilogue, residual ? sums[i] + residual[i] : sums[i]);
    }
}

void sums_end(const Sums *sums) {
    const Tensor *result = &sums->evaluation->results[0];
    if (result->dtype == DT_F32) {
        finish_floats(sums->evaluation, sums->result);
        return;
    }
    Tensor wide = {sums->dtype, result->shape, sums->result};
    for (size_t i = 0, count = (size_t)tensor_count(result); i < count; i++) {
        convert(result->dtype, result->data, i, &wide, i);
    }
}
