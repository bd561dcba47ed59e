// Squeeze-and-excite scales each channel of an image by a gate, just before a pointwise
// convolution. Where the image has far more pixels than the convolution has outputs, the gates
// scale the weights instead, which saves a pass over the image.
#include "ops/product/steps.h"
#include "ops/product/sums.h"
#include "passes/fuse/epilogues.h"
#include "passes/pass.h"

// Scaled weights must be packed on each call, and lose the faster tiles.
enum { LEAST_PIXELS_FOR_OUTPUT = 4, LEAST_PIXELS = 64 };

static bool is_pointwise(const Op *conv) {
    const Constant *weights = product_constant_weights(conv);
    if (!weights || op_int(conv, "groups", 1) != 1 || op_has_epilogue(conv)) {
        return false;
    }
    const Shape *filter = &weights->type->shape;
    const Shape *x = value_shape(op_operand(conv, PRODUCT_X));
    const Shape *result = value_shape(op_result(conv, 0));
    Window window = op_window(conv);
    bool is = true;
    for (int axis = 0; is && axis < filter->rank - 2; axis++) {
        is = filter->dims[axis] == 1 && window.strides[axis] == 1 && x->dims[axis + 1] > 0 &&
             x->dims[axis + 1] == result->dims[axis + 1];
    }
    return is;
}

// Whether `gates` has one number for each image and channel of `x`.
static bool are_gates(const Value *gates, const Value *x) {
    int rank = value_rank(x);
    return value_rank(gates) == rank && shape_product(value_shape(gates), 1, rank - 1) == 1 &&
           size_same(value_size(gates, 0), value_size(x, 0)) &&
           size_same(value_size(gates, -1), value_size(x, -1));
}

static Status fold_into(Op *conv, void *context) {
    (void)context;
    if (op_code(conv) != OP_CONV || !is_pointwise(conv)) {
        return OK;
    }
    const Value *scaled = op_operand(conv, PRODUCT_X);
    if (!scaled->op || op_scalar(scaled->op) != SCALAR_MUL || !value_has_one_use(scaled)) {
        return OK;
    }
    bool gates_lead = are_gates(op_operand(scaled->op, 0), scaled);
    Value *gates = op_operand(scaled->op, !gates_lead);
    Value *x = op_operand(scaled->op, gates_lead);
    Value *filter = op_operand(conv, PRODUCT_WEIGHTS);
    int64_t pixels = shape_product(value_shape(scaled), 1, value_rank(scaled) - 1);
    if (value_rank(x) != value_rank(scaled) || !are_gates(gates, x) ||
        shape_product(value_shape(x), 1, value_rank(x) - 1) != pixels || pixels < LEAST_PIXELS ||
        pixels < LEAST_PIXELS_FOR_OUTPUT * value_size(filter, -1)) {
        return OK;
    }
    Builder b = builder_before(conv);
    Value *images = build_dim(&b, x, 0);
    Value *channels = build_size(&b, value_size(filter, -2));
    Value *outputs = build_size(&b, value_size(filter, -1));
    Value *weights =
        build_mul(&b, build_reshape(&b, gates, DIMS(images, channels, build_size(&b, 1))),
                  build_reshape(&b, filter, DIMS(channels, outputs)));
    Value *rows = build_reshape(&b, x, DIMS(images, build_size(&b, pixels), channels));
    Dims dims = DIMS(images);
    for (int axis = 1; axis < value_rank(x); axis++) {
        dims_push(&dims, build_size(&b, value_size(op_result(conv, 0), axis)));
    }
    Value *sums = build_dot(&b, rows, weights, op_operand(conv, PRODUCT_BIAS), false, false);
    Op *product = scaled->op;
    op_replace(conv, VALUES(build_reshape(&b, sums, dims)));
    op_erase(product);
    return OK;
}

static Status fold_gates(PassContext *context, Op *function) {
    return op_walk(function, fold_into, context);
}

const Pass fold_gates_pass = {"fold-gates",
                              "scale a pointwise convolution's weights instead of its large input",
                              .on_function = fold_gates};
