// Activations, biases and losses, and the gradients of elementwise ops.
#include "lower/tf/common.h"

#define SELU_SCALE 1.0507009873554804934193349852946
#define SELU_SCALED_ALPHA 1.7580993408473768599402175208123
#define DEFAULT_LEAK 0.2F

static Value *lower_relu(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    return build_max(b, x, build_scalar_like(b, x, 0));
}

static Value *lower_relu6(Builder *b, const Op *op) {
    return tf_clamp(b, op_operand(op, 0), 0, 6);
}

static Value *lower_leaky_relu(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    Value *leak = tf_times(b, x, op_float(op, "alpha", DEFAULT_LEAK));
    return build_select(b, tf_is_above(b, x, 0), x, leak);
}

static Value *lower_elu(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    Value *below = build_unary(b, SCALAR_EXPM1, x);
    return build_select(b, tf_is_below(b, x, 0), below, x);
}

static Value *lower_selu(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    Value *below = tf_times(b, build_unary(b, SCALAR_EXPM1, x), SELU_SCALED_ALPHA);
    Value *above = tf_times(b, x, SELU_SCALE);
    return build_select(b, tf_is_below(b, x, 0), below, above);
}

static Value *lower_softsign(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    return build_div(b, x, tf_plus(b, build_unary(b, SCALAR_ABS, x), 1));
}

static Value *lower_softmax(Builder *b, const Op *op) {
    return build_softmax(b, tf_operand_of_min_rank(b, op, 0, 1), lowering_variant(op));
}

static Value *lower_bias_add(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    Value *bias = tf_operand_of_rank(b, op, 1, 1);
    int axis = tf_channel_axis(b, op, value_rank(x));
    tf_check_same_size(b, build_dim(b, bias, 0), build_dim(b, x, axis),
                       "the bias must have one element for each channel");
    return build_add(b, x, tf_along_axis(b, bias, axis, value_rank(x)));
}

static Value *lower_bias_add_grad(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    Axes channel = 1U << tf_channel_axis(b, op, value_rank(x));
    return build_reduce(b, REDUCE_SUM, x, axes_all(value_rank(x)) & ~channel, false);
}

// ---- Losses ----

static Value *lower_l2_loss(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    Value *squares = tf_square(b, tf_widen(b, x));
    Value *sum = build_reduce(b, REDUCE_SUM, squares, axes_all(value_rank(x)), false);
    return build_cast(b, tf_times(b, sum, 0.5), value_dtype(x));
}

static void lower_cross_entropy(Builder *b, const Op *op, Value **results) {
    Value *labels = op_operand(op, 1);
    Dims dims = build_dims(b, build_add(b, op_operand(op, 0), labels));
    build_require(b, dims.rank == 2, "the logits and labels must broadcast to a matrix");
    Value *logits = build_broadcast(b, op_operand(op, 0), dims);
    Value *surprise = build_unary(b, SCALAR_NEG, build_softmax(b, logits, true));
    Value *loss = build_reduce(b, REDUCE_SUM, build_mul(b, labels, surprise), 1U << 1, false);
    Value *gradient = build_sub(b, build_softmax(b, logits, false), labels);
    tf_set_results(op, results, VALUES(loss, gradient));
}

static void lower_sparse_cross_entropy(Builder *b, const Op *op, Value **results) {
    Value *logits = tf_operand_of_rank(b, op, 0, 2);
    Value *labels = tf_operand_of_rank(b, op, 1, 1);
    Value *chosen = build_gather(b, build_softmax(b, logits, true), labels, 1, 1);
    Value *loss = build_unary(b, SCALAR_NEG, chosen);
    Value *classes = build_iota(b, value_dtype(labels), build_dim(b, logits, 1));
    Value *hot = build_equal(b, build_expand(b, labels, 1), classes);
    Value *target = build_cast(b, hot, value_dtype(logits));
    tf_set_results(op, results,
                   VALUES(loss, build_sub(b, build_softmax(b, logits, false), target)));
}

// ---- Gradients from the incoming gradient and the op's input or output ----

static Value *same_shaped_second(Builder *b, const Op *op) {
    tf_check_same_shape(b, op_operand(op, 0), op_operand(op, 1));
    return op_operand(op, 1);
}

// TensorFlow multiplies by the condition, so an infinite gradient gives NaN where it is false.
static Value *gate(Builder *b, Value *gradient, Value *open) {
    DType dtype = value_dtype(gradient);
    return dtype_is_integer(dtype) ? tf_mask(b, open, gradient)
                                   : build_mul(b, gradient, build_cast(b, open, dtype));
}

static Value *lower_relu_grad(Builder *b, const Op *op) {
    return gate(b, op_operand(op, 0), tf_is_above(b, same_shaped_second(b, op), 0));
}

static Value *lower_relu6_grad(Builder *b, const Op *op) {
    Value *x = same_shaped_second(b, op);
    return gate(b, op_operand(op, 0), build_and(b, tf_is_above(b, x, 0), tf_is_below(b, x, 6)));
}

static Value *lower_leaky_relu_grad(Builder *b, const Op *op) {
    Value *gradient = op_operand(op, 0);
    return build_select(b, tf_is_above(b, same_shaped_second(b, op), 0), gradient,
                        tf_times(b, gradient, op_float(op, "alpha", DEFAULT_LEAK)));
}

static Value *lower_elu_grad(Builder *b, const Op *op) {
    Value *gradient = op_operand(op, 0);
    Value *y = same_shaped_second(b, op);
    return build_select(b, tf_is_below(b, y, 0), build_mul(b, tf_plus(b, y, 1), gradient),
                        gradient);
}

static Value *lower_selu_grad(Builder *b, const Op *op) {
    Value *gradient = op_operand(op, 0);
    Value *y = same_shaped_second(b, op);
    return build_select(b, tf_is_below(b, y, 0),
                        build_mul(b, tf_plus(b, y, SELU_SCALED_ALPHA), gradient),
                        tf_times(b, gradient, SELU_SCALE));
}

static Value *lower_softplus_grad(Builder *b, const Op *op) {
    return build_mul(b, op_operand(op, 0),
                     build_unary(b, SCALAR_SIGMOID, same_shaped_second(b, op)));
}

static Value *lower_softsign_grad(Builder *b, const Op *op) {
    Value *denominator = tf_plus(b, build_unary(b, SCALAR_ABS, same_shaped_second(b, op)), 1);
    return build_div(b, op_operand(op, 0), tf_square(b, denominator));
}

// ---- Gradients from the op's output and the incoming gradient ----

// Unlike the others, the kernels for tanh and the sigmoid leave conjugation to the graph.
static Value *by_slope(Builder *b, const Op *op, Value *slope) {
    return build_mul(b, same_shaped_second(b, op), tf_conjugate(b, slope));
}

static Value *lower_tanh_grad(Builder *b, const Op *op) {
    return build_mul(b, same_shaped_second(b, op),
                     tf_number_minus(b, 1, tf_square(b, op_operand(op, 0))));
}

static Value *lower_sigmoid_grad(Builder *b, const Op *op) {
    Value *y = op_operand(op, 0);
    return build_mul(b, same_shaped_second(b, op), build_mul(b, y, tf_number_minus(b, 1, y)));
}

// Where the slope can be infinite, a zero gradient stays zero.
static Value *keep_zeros(Builder *b, const Op *op, Value *result) {
    Value *zero = build_zero(b, value_dtype(result));
    return build_select(b, build_equal(b, op_operand(op, 1), zero), zero, result);
}

static Value *lower_reciprocal_grad(Builder *b, const Op *op) {
    return keep_zeros(b, op,
                      by_slope(b, op, build_unary(b, SCALAR_NEG, tf_square(b, op_operand(op, 0)))));
}

static Value *lower_rsqrt_grad(Builder *b, const Op *op) {
    Value *y = op_operand(op, 0);
    return keep_zeros(b, op, by_slope(b, op, tf_times(b, build_mul(b, y, tf_square(b, y)), -0.5)));
}

static Value *lower_sqrt_grad(Builder *b, const Op *op) {
    Value *half = tf_times(b, same_shaped_second(b, op), 0.5);
    return keep_zeros(b, op, build_div(b, half, tf_conjugate(b, op_operand(op, 0))));
}

const Lowering tf_activation_lowerings[] = {
    {"tf.Relu", lower_relu},
    {"tf.Relu6", lower_relu6},
    {"tf.LeakyRelu", lower_leaky_relu},
    {"tf.Elu", lower_elu},
    {"tf.Selu", lower_selu},
    {"tf.Softsign", lower_softsign},
    {"tf.Softmax", lower_softmax, .variant = false},
    {"tf.LogSoftmax", lower_softmax, .variant = true},
    {"tf.BiasAdd", lower_bias_add},
    {"tf.BiasAddV1", lower_bias_add},
    {"tf.BiasAddGrad", lower_bias_add_grad},
    {"tf.L2Loss", lower_l2_loss},
    {"tf.SoftmaxCrossEntropyWithLogits", .many = lower_cross_entropy},
    {"tf.SparseSoftmaxCrossEntropyWithLogits", .many = lower_sparse_cross_entropy},
    {"tf.ReluGrad", lower_relu_grad},
    {"tf.Relu6Grad", lower_relu6_grad},
    {"tf.LeakyReluGrad", lower_leaky_relu_grad},
    {"tf.EluGrad", lower_elu_grad},
    {"tf.SeluGrad", lower_selu_grad},
    {"tf.SoftplusGrad", lower_softplus_grad},
    {"tf.SoftsignGrad", lower_softsign_grad},
    {"tf.TanhGrad", lower_tanh_grad},
    {"tf.SigmoidGrad", lower_sigmoid_grad},
    {"tf.ReciprocalGrad", lower_reciprocal_grad},
    {"tf.InvGrad", lower_reciprocal_grad},
    {"tf.RsqrtGrad", lower_rsqrt_grad},
    {"tf.SqrtGrad", lower_sqrt_grad},
    {0},
};
