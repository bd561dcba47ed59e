// Between floats and quantised integers.
#include "kernels/integer/row_scale.h"
#include "ops/quantized/common.h"

#include <math.h>

// Ties go away from zero, and NaN gives the lowest value.
static int32_t round_into(const IntegerRange *range, float x) {
    return range_apply(range, round_steps(x));
}

static IntegerConvertParams convert_params(const Op *op, const Shape *shape) {
    const Type *type = attrs_type(op->attrs, op_code(op) == OP_QUANTIZE ? "type" : "operand_type");
    Affine affine = type_affine(type);
    Bounds bounds = dtype_bounds(type->dtype);
    if (type->quant->bits < 8) {
        bounds = (Bounds){fixed_clamp(type->quant->min, bounds.min, 0),
                          fixed_clamp(type->quant->max, 0, bounds.max)};
    }
    return (IntegerConvertParams){(int32_t)shape_count(shape),
                                  affine.scale,
                                  {integer_type(type->dtype), affine.zero, bounds.min, bounds.max}};
}

static bool bind_convert(Binder *binder) {
    IntegerConvertParams params = convert_params(binder->op, &binder->types->results[0].shape);
    Ref x = bind_dense(binder, 0)->ref;
    bind_step(binder, &(StepSpec){op_code(binder->op) == OP_QUANTIZE ? KERNEL_integer_quantize
                                                                     : KERNEL_integer_dequantize,
                                  STEP_PARAMS(params), STEP_BUFFERS(x, bind_result(binder, 0)->ref),
                                  .tasks = divide_up(params.count, INTEGER_RUN),
                                  .cycles = 0.4 * params.count});
    return true;
}

static Status infer_quantize(Inference *in) {
    REQUIRE(in->operands[0]->dtype == DT_F32, RN_INVALID_ARGUMENT, "it cannot quantise %s",
            dtype_name(in->operands[0]->dtype));
    type_affine(attrs_type(in->op->attrs, "type"));
    infer_typed(in, in->operands[0]->shape);
    return OK;
}

static Status eval_quantize(Evaluation *e) {
    IntegerConvertParams params = convert_params(e->op, &e->operands[0].shape);
    const float *x = e->operands[0].data;
    for (int32_t i = 0; i < params.count; i++) {
        store_at(&e->results[0], i, round_into(&params.range, x[i] / params.scale));
    }
    return OK;
}

static Status infer_dequantize(Inference *in) {
    TRY(infer_narrow_operand(in, 0));
    type_affine(attrs_type(in->op->attrs, "operand_type"));
    in->results[0] = (Type){.dtype = DT_F32, .shape = in->operands[0]->shape};
    return OK;
}

static Status eval_dequantize(Evaluation *e) {
    IntegerConvertParams params = convert_params(e->op, &e->operands[0].shape);
    float *out = e->results[0].data;
    for (int32_t i = 0; i < params.count; i++) {
        out[i] = params.scale * (float)(stored_at(&e->operands[0], i) - params.range.zero);
    }
    return OK;
}

static Status infer_quantize_rows(Inference *in) {
    const Type *x = in->operands[0];
    REQUIRE(x->dtype == DT_F32 && x->shape.rank > 0, RN_INVALID_ARGUMENT, "it cannot quantise %s",
            describe_type(x).text);
    in->results[0] = (Type){.dtype = DT_I8, .shape = x->shape};
    in->results[1] = (Type){.dtype = DT_F32, .shape = SHAPE(x->shape.dims[0], 2)};
    return OK;
}

static IntegerRowsParams rows_params(const Op *op, const Shape *shape) {
    return (IntegerRowsParams){(int32_t)shape_product(shape, 1, shape->rank),
                               op_bool(op, "symmetric", false)};
}

static Status eval_quantize_rows(Evaluation *e) {
    IntegerRowsParams params = rows_params(e->op, &e->operands[0].shape);
    IntegerRange range = {INTEGER_I8, 0, params.symmetric ? -127 : -128, 127};
    for (int64_t row = 0; row < e->operands[0].shape.dims[0]; row++) {
        const float *x = (const float *)e->operands[0].data + row * params.length;
        float low = 0;
        float high = 0;
        bool is_finite = true;
        for (int32_t i = 0; i < params.length; i++) {
            low = fminf(low, x[i]);
            high = fmaxf(high, x[i]);
            is_finite &= isfinite(x[i]) != 0;
        }
        float factor;
        IntegerRowScale scale = row_scale(low, high, is_finite, params.symmetric, &factor);
        ((IntegerRowScale *)e->results[1].data)[row] = scale;
        for (int32_t i = 0; i < params.length; i++) {
            store_at(&e->results[0], row * params.length + i,
                     round_into(&range, x[i] * factor + scale.zero));
        }
    }
    return OK;
}

static bool bind_quantize_rows(Binder *binder) {
    const View *x = bind_dense(binder, 0);
    IntegerRowsParams params = rows_params(binder->op, &x->shape);
    bind_step(
        binder,
        &(StepSpec){KERNEL_integer_quantize_rows, STEP_PARAMS(params),
                    STEP_BUFFERS(x->ref, bind_result(binder, 0)->ref, bind_result(binder, 1)->ref),
                    .tasks = x->shape.dims[0], .cycles = 0.5 * (double)shape_count(&x->shape)});
    return true;
}

static const OpDef quantize_op = {"rn.quantize",         .operands = 1,
                                  .results = 1,          .infer = infer_quantize,
                                  .eval = eval_quantize, .bind = bind_convert};
static const OpDef dequantize_op = {
    "rn.dequantize",           .operands = 1,           .results = 1,
    .infer = infer_dequantize, .eval = eval_dequantize, .bind = bind_convert};
static const OpDef quantize_rows_op = {"rn.quantize_rows",
                                       .operands = 1,
                                       .results = 2,
                                       .infer = infer_quantize_rows,
                                       .eval = eval_quantize_rows,
                                       .bind = bind_quantize_rows};

const OpDef *const quantized_convert_ops[] = {&quantize_op, &dequantize_op, &quantize_rows_op,
                                              NULL};

// The scales or the zero points of a per-channel type, shaped to broadcast against x.
static Value *channel_parameters(Builder *b, Value *x, const Quant *quant, bool zero_points) {
    int axis = build_axis(b, quant->axis, value_rank(x));
    Shape shape = SHAPE((Size)quant->count);
    while (shape.rank < value_rank(x) - axis) {
        shape_push(&shape, 1);
    }
    float *values = NEW_ARRAY(b->arena, float, quant->count);
    for (size_t i = 0; i < quant->count; i++) {
        values[i] = zero_points ? (float)quant->zero_points[i] : (float)quant->scales[i];
    }
    return build_tensor(b, DT_F32, shape, values);
}

Value *build_quantize(Builder *b, Value *x, const Type *type) {
    if (!type->quant || type->quant->count == 1) {
        return build_value(b, &quantize_op, VALUES(x),
                           ATTRS({"type", attr_element(b->arena, type)}));
    }
    Value *steps = build_div(b, x, channel_parameters(b, x, type->quant, false));
    Value *half =
        build_mul(b, build_unary(b, SCALAR_SIGN, steps), build_scalar(b, DT_F32, 0.49999997F));
    Value *whole = build_cast(b, build_cast(b, build_add(b, steps, half), DT_I64), DT_F32);
    whole = build_add(b, whole, channel_parameters(b, x, type->quant, true));
    whole = build_max(b, whole, build_scalar(b, DT_F32, (double)type->quant->min));
    whole = build_min(b, whole, build_scalar(b, DT_F32, (double)type->quant->max));
    return build_retype(b, build_cast(b, whole, type->dtype), type);
}

Value *build_dequantize(Builder *b, Value *x) {
    const Quant *quant = x->type->quant;
    if (!quant || quant->count == 1) {
        return build_value(b, &dequantize_op, VALUES(x),
                           ATTRS({"operand_type", attr_element(b->arena, x->type)}));
    }
    Value *steps = build_sub(b, build_cast(b, build_stored(b, x), DT_F32),
                             channel_parameters(b, x, quant, true));
    return build_mul(b, steps, channel_parameters(b, x, quant, false));
}

Values build_quantize_rows(Builder *b, Value *x, bool symmetric) {
    return build_op(b, &quantize_rows_op, VALUES(x), ATTRS({"symmetric", attr_bool(symmetric)}), 2);
}
