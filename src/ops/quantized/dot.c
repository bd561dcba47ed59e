// qdot: products whose right side is known only at run time.
#include "ops/quantized/conv.h"

typedef struct DotSpec {
    int64_t images, rows, depth, columns, depth_stride, column_stride;
    int32_t x_zero, y_zero;
    Multiplier multiplier;
    IntegerRange range;
} DotSpec;

static DotSpec dot_spec(const Op *op, const Shape *x, const Shape *y) {
    bool transpose = op_bool(op, "transpose_y", false);
    DotSpec spec = {x->dims[0], x->dims[1], x->dims[2], y->dims[transpose ? 1 : 2]};
    spec.depth_stride = transpose ? 1 : spec.columns;
    spec.column_stride = transpose ? spec.depth : 1;
    spec.x_zero = fixed_clamp(op_int(op, "x_zero", 0), INT8_MIN, INT8_MAX);
    spec.y_zero = fixed_clamp(op_int(op, "y_zero", 0), INT8_MIN, INT8_MAX);
    Constant *scale = op_require_attr(op, "scale", ATTR_CONSTANT)->constant;
    bool is_number = scale->type->dtype == DT_F64 && constant_count(scale) == 1;
    spec.multiplier =
        multiplier_of(is_number ? *(const double *)constant_data(scale) : __builtin_nan(""));
    spec.range = attrs_range(op->attrs);
    return spec;
}

static Status infer_qdot(Inference *in) {
    TRY(infer_narrow_operand(in, 3));
    const Type *x = in->operands[0];
    const Type *y = in->operands[1];
    DType dtype = attrs_type(in->op->attrs, "type")->dtype;
    REQUIRE(y->shape.rank == 3 && x->dtype != DT_U8 &&
                (y->dtype == x->dtype || y->dtype == DT_I8) &&
                (dtype == x->dtype || dtype == DT_I32) &&
                !size_differs(x->shape.dims[0], y->shape.dims[0]) &&
                !size_differs(x->shape.dims[2],
                              y->shape.dims[op_bool(in->op, "transpose_y", false) ? 2 : 1]),
            RN_INVALID_ARGUMENT, "%s cannot be multiplied by %s", describe_type(x).text,
            describe_type(y).text);
    DotSpec spec = dot_spec(in->op, &x->shape, &y->shape);
    infer_typed(in, SHAPE(spec.images, spec.rows, spec.columns));
    return OK;
}

static Status eval_qdot(Evaluation *e) {
    DotSpec spec = dot_spec(e->op, &e->operands[0].shape, &e->operands[1].shape);
    Multiplier narrow = {spec.multiplier.value, integer_min(spec.multiplier.shift, 14)};
    for (int64_t i = 0, count = tensor_count(&e->results[0]); i < count; i++) {
        int64_t row = i / spec.columns;
        int64_t column =
            row / spec.rows * spec.depth * spec.columns + i % spec.columns * spec.column_stride;
        int64_t sum = 0;
        for (int64_t k = 0; k < spec.depth; k++) {
            sum += (int64_t)(stored_at(&e->operands[0], row * spec.depth + k) - spec.x_zero) *
                   (stored_at(&e->operands[1], column + k * spec.depth_stride) - spec.y_zero);
        }
        bool is_long = e->operands[0].dtype == DT_I16;
        store_at(&e->results[0], i,
                 range_apply(&spec.range, is_long ? fixed_rescale_long(sum, narrow)
                                                  : fixed_rescale((int32_t)sum, spec.multiplier)));
        if (i % spec.columns == 0) {
            TRY(e->poll(e));
        }
    }
    return OK;
}

// One step packs the right side as weights, and a convolution of one tap follows.
static bool bind_qdot(Binder *binder) {
    const Type *const *operands = binder->types->operands;
    DotSpec spec = dot_spec(binder->op, &operands[0]->shape, &operands[1]->shape);
    int64_t lanes = binder->machine->lanes;
    int64_t padded = round_up(spec.columns, lanes);
    if (operands[0]->dtype != DT_I8 || spec.depth == 0 ||
        (double)(padded + lanes) * (double)(spec.depth + 12) > INT32_MAX / 4) {
        return false;
    }
    IntegerConvParams conv = {
        .y = {1, 1, 1, 1, 1},
        .x = {(int32_t)spec.rows, (int32_t)spec.rows, 1, 1, 1},
        .input_type = INTEGER_I8,
        .input_stride = (int32_t)spec.depth,
        .images = (int32_t)spec.images,
        .groups = 1,
        .channels = (int32_t)spec.depth,
        .filters = (int32_t)spec.columns,
        .segments = 1,
        .has_zero_vector = spec.y_zero != 0,
        .image_channels = (int32_t)(4 * padded * CHANNEL_LOW),
        .finish = {conv_finish_kind(&spec.range, spec.multiplier.shift), (int32_t)padded,
                   (int32_t)spec.columns, .range = spec.range},
    };
    conv_choose_form(&conv, binder->machine);
    int64_t per_word = conv.form == WEIGHTS_QUADS ? 4 : 2;
    conv.words = (int32_t)divide_up(spec.depth, per_word);
    conv.image_weights = (int32_t)((padded + lanes) * conv.words * per_word);
    IntegerPackParams pack = {conv.channels,
                              conv.filters,
                              (int32_t)spec.depth_stride,
                              (int32_t)spec.column_stride,
                              conv.channels * conv.filters,
                              spec.x_zero + conv.finish.zero_offset,
                              spec.y_zero,
                              spec.multiplier,
                              conv.form,
                              conv.words,
                              conv.image_weights,
                              conv.image_channels,
                              (int32_t)padded};
    Ref buffers[CONV_BUFFERS] = {
        [CONV_INPUT] = bind_dense(binder, 0)->ref,
        [CONV_WEIGHTS] = bind_temporary(binder, (size_t)(spec.images * conv.image_weights)),
        [CONV_CHANNELS] = bind_temporary(binder, (size_t)(spec.images * conv.image_channels))};
    Ref y = bind_dense(binder, 1)->ref;
    bind_step(binder, &(StepSpec){KERNEL_integer_pack, STEP_PARAMS(pack),
                                  STEP_BUFFERS(y, buffers[CONV_WEIGHTS], buffers[CONV_CHANNELS]),
                                  .tasks = spec.images * padded / lanes,
                                  .cycles = 2.0 * (double)spec.images * pack.image_stride});
    buffers[CONV_RESULT] = bind_result(binder, 0)->ref;
    conv_emit(binder, &conv, KERNEL_integer_conv, buffers);
    return true;
}

static double cost_qdot(const Inference *in) {
    return 2.0 * (double)shape_count(&in->results[0].shape) *
           (double)in->operands[0]->shape.dims[2];
}

static const OpDef qdot_op = {"rn.qdot",           .operands = 2,     .results = 1,
                              .infer = infer_qdot, .eval = eval_qdot, .cost = cost_qdot,
                              .bind = bind_qdot};

const OpDef *const quantized_dot_ops[] = {&qdot_op, NULL};

Value *build_qdot(Builder *b, Value *x, Value *y, bool transpose_y, const Type *type) {
    Arena *arena = b->arena;
    Affine left = type_affine(x->type);
    Affine right = type_affine(y->type);
    double scale =
        type->dtype == DT_I32 ? 1 : (double)(left.scale * right.scale) / type_affine(type).scale;
    return build_value(
        b, &qdot_op, VALUES(x, y),
        ATTRS({"transpose_y", attr_bool(transpose_y)}, {"x_zero", attr_int(arena, left.zero)},
              {"y_zero", attr_int(arena, right.zero)},
              {"scale",
               attr_constant(
                   arena, constant_copy(arena, type_tensor(arena, DT_F64, SCALAR_SHAPE), &scale))},
              {"type", attr_element(arena, type)}));
}
