// Epilogues: their attributes, their meaning and their buffers.
#include "ops/product/epilogue.h"

#include "ops/product/sums.h"

#include <math.h>

const char *const activation_names[] = {"none", "sigmoid",   "tanh",  "swish", "hard_swish",
                                        "gelu", "gelu_tanh", "leaky", "prelu", NULL};

Epilogue op_epilogue(const Op *op) {
    Epilogue epilogue = {
        .low = (float)op_float(op, "low", -INFINITY),
        .high = (float)op_float(op, "high", INFINITY),
        .activation = op_choice(op, "activation", activation_names, ACTIVATION_NONE),
        .slope = (float)op_float(op, "slope", 0),
    };
    epilogue.clamps = epilogue.low != -INFINITY || epilogue.high != INFINITY;
    return epilogue;
}

bool op_has_residual(const Op *op) {
    return op_code(op) != OP_CONV_TRANSPOSE && op->operand_count > PRODUCT_RESIDUAL;
}

Status epilogue_infer(const Inference *in) {
    const Type *result = &in->results[0];
    if (result->dtype != DT_F32) {
        Epilogue epilogue = op_epilogue(in->op);
        REQUIRE(!epilogue.clamps && !epilogue.activation && !op_has_residual(in->op),
                RN_INVALID_ARGUMENT, "only float32 products have epilogues");
    }
    if (op_has_residual(in->op)) {
        const Type *residual = in->operands[PRODUCT_RESIDUAL];
        REQUIRE(in->op->operand_count == PRODUCT_RESIDUAL + 1, RN_INVALID_ARGUMENT,
                "a product has at most one residual");
        REQUIRE(residual->dtype == DT_F32 && shape_compatible(&residual->shape, &result->shape),
                RN_INVALID_ARGUMENT, "cannot add %s to a result of %s",
                describe_type(residual).text, describe_type(result).text);
    }
    return OK;
}

const ScalarOp activation_scalars[ACTIVATION_PRELU + 1] = {
    [ACTIVATION_SIGMOID] = SCALAR_SIGMOID, [ACTIVATION_TANH] = SCALAR_TANH,
    [ACTIVATION_SWISH] = SCALAR_SWISH,     [ACTIVATION_HARD_SWISH] = SCALAR_HARD_SWISH,
    [ACTIVATION_GELU] = SCALAR_GELU,       [ACTIVATION_GELU_TANH] = SCALAR_GELU_TANH,
};

double epilogue_apply(const Epilogue *epilogue, double sum) {
    double x = epilogue->low > sum ? epilogue->low : sum;
    x = epilogue->high < x ? epilogue->high : x;
    if (epilogue->activation == ACTIVATION_LEAKY || epilogue->activation == ACTIVATION_PRELU) {
        return x < 0 ? x * epilogue->slope : x;
    }
    return epilogue->activation ? scalar_function(activation_scalars[epilogue->activation], x) : x;
}

Ending epilogue_bind(Binder *binder, const View *x) {
    const View *bias = bind_dense(binder, PRODUCT_BIAS);
    Ending ending = {op_epilogue(binder->op), bias->ref};
    ending.epilogue.bias_step = bias->shape.rank > 0;
    ending.epilogue.slopes_at = bias->shape.rank == 2 ? (int32_t)bias->shape.dims[1] : 0;
    const View *result = NULL;
    if (op_has_residual(binder->op)) {
        const View *residual = bind_rows(binder, PRODUCT_RESIDUAL);
        ending.residual = residual->ref;
        ending.epilogue.residual_stride = (int32_t)view_row_stride(residual);
        if (x && x->ref.buffer != residual->ref.buffer) {
            result = bind_result_over(binder, 0, PRODUCT_RESIDUAL);
        }
    }
    result = result ? result : bind_result(binder, 0);
    ending.result = result->ref;
    ending.epilogue.result_stride = (int32_t)view_row_stride(result);
    return ending;
}

Ending epilogue_plain(Binder *binder, Ref result, int64_t stride) {
    Packed zero = {NEW(binder->arena, float), sizeof(float), sizeof(float)};
    return (Ending){{.result_stride = (int32_t)stride, .low = -INFINITY, .high = INFINITY},
                    bind_constant(binder, zero),
                    .result = result};
}

double epilogue_cycles(const Epilogue *epilogue) {
    return epilogue->activation ? 10 : 2;
}
