// qresize: bilinear, in ten fractional bits for signed types and in floats for uint8.
#include "ops/quantized/common.h"

#include <math.h>

enum { ONE = 1024 };

static Status infer_qresize(Inference *in) {
    TRY(infer_narrow_operand(in, 4));
    const Shape *x = &in->operands[0]->shape;
    Shape shape = SHAPE(x->dims[0], infer_size(in, 1), infer_size(in, 2), x->dims[3]);
    for (int axis = 1; axis < 3; axis++) {
        REQUIRE(x->dims[axis] != 0 && (!size_is_known(shape.dims[axis]) || shape.dims[axis] > 0),
                RN_INVALID_ARGUMENT, "it cannot resize %s to %s",
                describe_type(in->operands[0]).text, describe(DT_NONE, &shape).text);
    }
    infer_typed(in, shape);
    REQUIRE(in->results[0].dtype == in->operands[0]->dtype, RN_INVALID_MODEL, "its type is wrong");
    return OK;
}

static IntegerTap tap_at(const Op *op, bool in_floats, int64_t from, int64_t to, int64_t index) {
    int64_t corner = op_bool(op, "align_corners", false) && to > 1;
    bool centred = op_bool(op, "half_pixel_centers", false);
    int32_t last = (int32_t)from - 1;
    if (in_floats) {
        float scale = (float)(from - corner) / (float)(to - corner);
        float place = centred ? ((float)index + 0.5F) * scale - 0.5F : (float)index * scale;
        IntegerTap tap = {fixed_clamp((int64_t)floorf(place), 0, last),
                          fixed_clamp((int64_t)ceilf(place), 0, last)};
        float weight = place - (float)tap.low;
        memcpy(&tap.weight, &weight, sizeof weight);
        return tap;
    }
    int64_t scale = (ONE * (from - corner) + (to - corner) / 2) / (to - corner);
    int64_t place = index * scale + (centred ? scale / 2 - ONE / 2 : 0);
    int32_t low = fixed_clamp(place / ONE, 0, last);
    return (IntegerTap){low, fixed_clamp((place + ONE - 1) / ONE, 0, last),
                        fixed_clamp(place - (int64_t)ONE * low, -ONE, ONE)};
}

// Those of the rows, then those of the columns.
static IntegerTap *resize_taps(Arena *arena, const Op *op, DType dtype, const Shape *from,
                               const Shape *to) {
    IntegerTap *taps = NEW_ARRAY(arena, IntegerTap, (size_t)(to->dims[1] + to->dims[2]));
    IntegerTap *tap = taps;
    for (int axis = 1; axis < 3; axis++) {
        for (int64_t i = 0; i < to->dims[axis]; i++) {
            *tap++ = tap_at(op, dtype == DT_U8, from->dims[axis], to->dims[axis], i);
        }
    }
    return taps;
}

// The corners go down, then across.
static int32_t blend(DType dtype, const int32_t corners[4], IntegerTap row, IntegerTap column) {
    if (dtype == DT_U8) {
        float down;
        float across;
        memcpy(&down, &row.weight, sizeof down);
        memcpy(&across, &column.weight, sizeof across);
        float sum = (float)corners[0] * (1 - down) * (1 - across) +
                    (float)corners[1] * down * (1 - across) +
                    (float)corners[2] * (1 - down) * across + (float)corners[3] * down * across;
        return fixed_clamp((int32_t)truncf(sum + 0.5F), 0, UINT8_MAX);
    }
    int64_t left = (int64_t)corners[0] * (ONE - row.weight) + (int64_t)corners[1] * row.weight;
    int64_t right = (int64_t)corners[2] * (ONE - row.weight) + (int64_t)corners[3] * row.weight;
    int64_t sum = left * (ONE - column.weight) + right * column.weight;
    return (int32_t)((sum + (sum > 0 ? 1 : -1) * (ONE * ONE / 2)) / ((int64_t)ONE * ONE));
}

static Status eval_qresize(Evaluation *e) {
    const Tensor *x = &e->operands[0];
    const Size *from = x->shape.dims;
    const Size *to = e->results[0].shape.dims;
    int64_t count = tensor_count(&e->results[0]);
    const IntegerTap *taps =
        count ? resize_taps(e->scratch, e->op, x->dtype, &x->shape, &e->results[0].shape) : NULL;
    for (int64_t i = 0; i < count; i++) {
        int64_t pixel = i / to[3];
        IntegerTap row = taps[pixel / to[2] % to[1]];
        IntegerTap column = taps[to[1] + pixel % to[2]];
        int32_t corners[4];
        for (int k = 0; k < 4; k++) {
            int64_t line = pixel / to[2] / to[1] * from[1] + (k % 2 ? row.high : row.low);
            corners[k] = stored_at(
                x, (line * from[2] + (k / 2 ? column.high : column.low)) * from[3] + i % to[3]);
        }
        store_at(&e->results[0], i, blend(x->dtype, corners, row, column));
    }
    return OK;
}

static bool bind_qresize(Binder *binder) {
    if (!dtype_is_byte(binder->types->results[0].dtype)) {
        return false;
    }
    const View *x = bind_dense(binder, 0);
    const View *out = bind_result(binder, 0);
    const Size *from = x->shape.dims;
    const Size *to = out->shape.dims;
    IntegerResizeParams params = {integer_type(x->dtype), (int32_t)from[1], (int32_t)from[2],
                                  (int32_t)to[1],         (int32_t)to[2],   (int32_t)to[3]};
    Packed taps = {resize_taps(binder->arena, binder->op, x->dtype, &x->shape, &out->shape),
                   (size_t)(to[1] + to[2]) * sizeof(IntegerTap), sizeof(int32_t)};
    bind_step(binder, &(StepSpec){KERNEL_integer_resize, STEP_PARAMS(params),
                                  STEP_BUFFERS(x->ref, out->ref, bind_constant(binder, taps)),
                                  .tasks = to[0] * to[1],
                                  .scratch_bytes =
                                      4 * (size_t)((2 * from[2] + to[2]) * to[3] + INTEGER_SLACK),
                                  .cycles = 0.6 * (double)shape_count(&out->shape)});
    return true;
}

static const OpDef qresize_op = {"rn.qresize",         OP_SIZED,
                                 .operands = 3,        .results = 1,
                                 .first_size = 1,      .infer = infer_qresize,
                                 .eval = eval_qresize, .bind = bind_qresize};

const OpDef *const quantized_resize_ops[] = {&qresize_op, NULL};

Value *build_qresize(Builder *b, Value *x, Value *height, Value *width, bool align_corners,
                     bool half_pixel_centers) {
    return build_value(b, &qresize_op, VALUES(x, height, width),
                       ATTRS({"align_corners", attr_bool(align_corners)},
                             {"half_pixel_centers", attr_bool(half_pixel_centers)},
                             {"type", attr_element(b->arena, x->type)}));
}
