// Softmax, its logarithm, and normalisation, along the last axis of quantised tensors.
#include "kernels/integer/softmax.h"
#include "ops/quantized/common.h"

#include <math.h>

// A distance below the maximum is scaled to a number with 5 integer bits.
enum { DISTANCE_BITS = 5, DISTANCE_ONE = 1 << (31 - DISTANCE_BITS) };

static Affine operand_affine(const Op *op) {
    return type_affine(attrs_type(op->attrs, "operand_type"));
}

static int32_t row_length(const Shape *shape) {
    return (int32_t)shape->dims[shape->rank - 1];
}

static int64_t row_count(const Shape *shape) {
    return row_length(shape) ? shape_count(shape) / row_length(shape) : 0;
}

static Status infer_rows(Inference *in) {
    TRY(infer_narrow_operand(in, -1));
    infer_typed(in, in->operands[0]->shape);
    operand_affine(in->op);
    type_affine(&in->results[0]);
    return OK;
}

static Status infer_byte_rows(Inference *in) {
    TRY(infer_rows(in));
    REQUIRE(dtype_is_byte(in->operands[0]->dtype) && in->results[0].dtype == in->operands[0]->dtype,
            RN_UNSUPPORTED, "it cannot make %s from %s", dtype_name(in->results[0].dtype),
            dtype_name(in->operands[0]->dtype));
    return OK;
}

// ---- Softmax ----

static Multiplier distance_multiplier(const Op *op) {
    double real =
        fmin((double)(float)op_float(op, "beta", 1) * operand_affine(op).scale * DISTANCE_ONE,
             INT32_MAX);
    Multiplier quarter = multiplier_of(real / 4);
    return (Multiplier){quarter.value, integer_min(quarter.shift + 2, 31)};
}

// Greater distances count as an exponential of zero.
static int32_t distance_radius(Multiplier by) {
    return (int32_t)fmin(floor(ldexp(31.0 * DISTANCE_ONE, -by.shift)), INT32_MAX - 1);
}

static double reciprocal_of_one_plus(double x) {
    return 1 / (1 + x);
}

static Packed softmax_table(Arena *arena, const Op *op) {
    if (attrs_type(op->attrs, "operand_type")->dtype == DT_I16) {
        int16_t *samples = NEW_ARRAY(arena, int16_t, 2 * SOFTMAX_SAMPLES);
        fixed_sample_fractions(exp, -10, 0, samples);
        fixed_sample_fractions(reciprocal_of_one_plus, 0, 1, samples + SOFTMAX_SAMPLES);
        return (Packed){samples, sizeof *samples * 2 * SOFTMAX_SAMPLES, sizeof *samples};
    }
    int32_t *exps = NEW_ARRAY(arena, int32_t, 256);
    Multiplier by = distance_multiplier(op);
    for (int32_t distance = 0; distance <= integer_min(distance_radius(by), 255); distance++) {
        exps[distance] = fixed_exp(fixed_rescale(-distance, by), DISTANCE_BITS, 32);
    }
    return (Packed){exps, 256 * sizeof *exps, sizeof *exps};
}

static IntegerSoftmaxParams softmax_params(const Op *op, DType dtype, const Shape *shape) {
    IntegerSoftmaxParams params = {integer_type(dtype), attrs_range(op->attrs).type,
                                   row_length(shape)};
    if (dtype == DT_I16) {
        params.multiplier = multiplier_of(operand_affine(op).scale *
                                          (float)op_float(op, "beta", 1) / (10.0 / UINT16_MAX));
    }
    return params;
}

static Status infer_qsoftmax(Inference *in) {
    TRY(infer_rows(in));
    const Type *x = in->operands[0];
    DType dtype = in->results[0].dtype;
    Affine result = type_affine(&in->results[0]);
    double steps = x->dtype == DT_I16 ? 32768 : dtype == DT_I16 ? 65536 : 256;
    REQUIRE(op_float(in->op, "beta", 1) > 0, RN_UNSUPPORTED, "its beta is not positive");
    REQUIRE((dtype == x->dtype || dtype == DT_I16) && fabs(result.scale * steps - 1) <= 0.001,
            RN_INVALID_MODEL, "its result must have the scale 1/%g, not %g", steps, result.scale);
    softmax_params(in->op, x->dtype, &x->shape);
    return OK;
}

static Status eval_qsoftmax(Evaluation *e) {
    const Tensor *x = &e->operands[0];
    IntegerSoftmaxParams params = softmax_params(e->op, x->dtype, &x->shape);
    void *buffers[] = {x->data, e->results[0].data, softmax_table(e->scratch, e->op).data};
    integer_softmax_rows(&params, buffers, 0, row_count(&x->shape));
    return OK;
}

static Status prepare_qsoftmax(Preparation *p, const void **prepared) {
    Packed table = softmax_table(p->scratch, p->op);
    Packed *kept = NEW(p->arena, Packed);
    *kept = prepare_copy(p, table.data, table.bytes / table.element_size, table.element_size);
    *prepared = kept;
    return OK;
}

static bool bind_qsoftmax(Binder *binder) {
    const View *x = bind_dense(binder, 0);
    IntegerSoftmaxParams params = softmax_params(binder->op, x->dtype, &x->shape);
    bind_step(binder,
              &(StepSpec){KERNEL_integer_softmax, STEP_PARAMS(params),
                          STEP_BUFFERS(x->ref, bind_result(binder, 0)->ref,
                                       bind_constant(binder, *(const Packed *)binder->prepared)),
                          .tasks = row_count(&x->shape),
                          .cycles = 8.0 * (double)shape_count(&x->shape)});
    return true;
}

// ---- The rarer two ----

static Status eval_qlog_softmax(Evaluation *e) {
    const Tensor *x = &e->operands[0];
    const int32_t *exps = softmax_table(e->scratch, e->op).data;
    IntegerRange range = attrs_range(e->op->attrs);
    Multiplier by = distance_multiplier(e->op);
    Multiplier back = multiplier_of(ldexp(1, 31 - by.shift) / by.value);
    int64_t length = row_length(&x->shape);
    for (int64_t first = 0, count = tensor_count(x); first < count; first += length) {
        int32_t largest = INT32_MIN;
        int64_t sum = 0;
        for (int64_t i = first; i < first + length; i++) {
            largest = integer_max(largest, stored_at(x, i));
        }
        for (int64_t i = first; i < first + length; i++) {
            sum += fixed_rounding_shift(exps[largest - stored_at(x, i)], SOFTMAX_SUM_BITS);
        }
        int32_t logarithm = fixed_log((int32_t)int_min(sum, INT32_MAX));
        int32_t too_low = integer_max(-distance_radius(by) - 1,
                                      fixed_rescale(integer_max(logarithm, 0) + INT32_MIN, back));
        for (int64_t i = first; i < first + length; i++) {
            int32_t distance = stored_at(x, i) - largest;
            int32_t steps =
                fixed_rounding_shift((int32_t)((int64_t)fixed_rescale(distance, by) - logarithm),
                                     31 - DISTANCE_BITS - 4);
            store_at(&e->results[0], i,
                     distance > too_low ? range_apply(&range, steps) : range.min);
        }
    }
    return OK;
}

static Status eval_qnormalize(Evaluation *e) {
    const Tensor *x = &e->operands[0];
    int32_t zero = operand_affine(e->op).zero;
    IntegerRange range = attrs_range(e->op->attrs);
    int64_t length = row_length(&x->shape);
    for (int64_t first = 0, count = tensor_count(x); first < count; first += length) {
        int64_t squares = 0;
        for (int64_t i = first; i < first + length; i++) {
            squares += (int64_t)(stored_at(x, i) - zero) * (stored_at(x, i) - zero);
        }
        Multiplier by = fixed_inverse_root((int32_t)int_min(squares, INT32_MAX));
        // A step of the result is 1 / 128, which the two types apply at different points.
        int32_t factor = x->dtype == DT_U8 ? 128 : 1;
        by.shift += x->dtype == DT_U8 ? 0 : 7;
        for (int64_t i = first; i < first + length; i++) {
            store_at(&e->results[0], i,
                     range_apply(&range, fixed_rescale((stored_at(x, i) - zero) * factor, by)));
        }
    }
    return OK;
}

static const OpDef qsoftmax_op = {"rn.qsoftmax",         .operands = 1,
                                  .results = 1,          .infer = infer_qsoftmax,
                                  .eval = eval_qsoftmax, .prepare = prepare_qsoftmax,
                                  .bind = bind_qsoftmax};
static const OpDef qlog_softmax_op = {"rn.qlog_softmax", .operands = 1, .results = 1,
                                      .infer = infer_byte_rows, .eval = eval_qlog_softmax};
static const OpDef qnormalize_op = {"rn.qnormalize", .operands = 1, .results = 1,
                                    .infer = infer_byte_rows, .eval = eval_qnormalize};

const OpDef *const quantized_row_ops[] = {&qsoftmax_op, &qlog_softmax_op, &qnormalize_op, NULL};

Value *build_qsoftmax(Builder *b, Value *x, double beta, const Type *type) {
    return build_value(b, &qsoftmax_op, VALUES(x),
                       ATTRS({"beta", attr_float(b->arena, beta)},
                             {"operand_type", attr_element(b->arena, x->type)},
                             {"type", attr_element(b->arena, type)}));
}

static Value *build_row_op(Builder *b, const OpDef *def, Value *x, const Type *type) {
    return build_value(b, def, VALUES(x),
                       ATTRS({"operand_type", attr_element(b->arena, x->type)},
                             {"type", attr_element(b->arena, type)}));
}

Value *build_qlog_softmax(Builder *b, Value *x, const Type *type) {
    return build_row_op(b, &qlog_softmax_op, x, type);
}

Value *build_qnormalize(Builder *b, Value *x, const Type *type) {
    return build_row_op(b, &qnormalize_op, x, type);
}
