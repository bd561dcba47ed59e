// The fused ops that TensorFlow's graph optimisers leave in a saved graph, taken apart again.
#include "lower/tf/common.h"

// Applies one of `fused_ops`, which takes its further operands from `*next` on.
static Value *apply_fused(Builder *b, const Op *op, String name, Value *x, int *next) {
    static const char *const unary[] = {"tf.Relu", "tf.Relu6", "tf.Elu", "tf.Tanh", "tf.Sigmoid"};
    for (size_t i = 0; i < COUNT_OF(unary); i++) {
        if (string_is(name, unary[i] + strlen("tf."))) {
            return tf_apply(b, unary[i], VALUES(x), NO_ATTRS);
        }
    }
    if (string_is(name, "LeakyRelu")) {
        const Attr *alpha = attr_float(b->arena, op_float(op, "leakyrelu_alpha", 0.2F));
        return tf_apply(b, "tf.LeakyRelu", VALUES(x), ATTRS({"alpha", alpha}));
    }
    if (string_is(name, "GeluExact") || string_is(name, "GeluApproximate")) {
        return build_unary(b, string_is(name, "GeluExact") ? SCALAR_GELU : SCALAR_GELU_TANH, x);
    }
    if (string_is(name, "Prelu")) {
        Value *leak = build_mul(b, x, op_operand(op, (*next)++));
        return build_select(b, tf_is_above(b, x, 0), x, leak);
    }
    if (string_is(name, "Add")) {
        return build_add(b, x, op_operand(op, (*next)++));
    }
    if (string_is(name, "BiasAdd")) {
        return tf_apply(b, "tf.BiasAdd", VALUES(x, op_operand(op, (*next)++)), op->attrs);
    }
    if (string_is(name, "FusedBatchNorm")) {
        Values operands = VALUES(x, op_operand(op, *next), op_operand(op, *next + 1),
                                 op_operand(op, *next + 2), op_operand(op, *next + 3));
        *next += 4;
        return tf_apply(
            b, "tf.FusedBatchNorm", operands,
            ATTRS({"is_training", attr_bool(false)},
                  {"epsilon", attr_float(b->arena, op_float(op, "epsilon", 0.0001F))},
                  {"data_format", attr_string(b->arena, op_string(op, "data_format", "NHWC"))}));
    }
    build_fail(b, RN_UNSUPPORTED, "the fused op \"%.*s\" is not supported", STRING_ARGS(name));
}

static Value *lower_fused(Builder *b, const Op *op) {
    static const char *const heads[] = {"tf.MatMul", "tf.Conv2D"};
    Value *x = tf_apply(b, heads[lowering_variant(op)],
                        VALUES(op_operand(op, 0), op_operand(op, 1)), op->attrs);
    const Attr *names = op_require_attr(op, "fused_ops", ATTR_ARRAY);
    int next = 2;
    for (size_t i = 0; i < names->array.count; i++) {
        build_require(b, names->array.at[i]->kind == ATTR_STRING, "fused_ops must list names");
        x = apply_fused(b, op, names->array.at[i]->string, x, &next);
    }
    return x;
}

// The last two operands are the paddings and the filter.
static Value *pad_and_convolve(Builder *b, const Op *op, Value *x) {
    Value *paddings = op_operand(op, op->operand_count - 2);
    Value *padded = tf_apply(b, "tf.MirrorPad", VALUES(x, paddings), op->attrs);
    return tf_apply(b, "tf.Conv2D", VALUES(padded, op_operand(op, op->operand_count - 1)),
                    op->attrs);
}

static Value *lower_fused_pad_conv(Builder *b, const Op *op) {
    return pad_and_convolve(b, op, op_operand(op, 0));
}

static Value *lower_fused_resize_conv(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    const Attr *align = attr_bool(op_bool(op, "resize_align_corners", false));
    Value *resized = tf_apply(b, "tf.ResizeBilinear", VALUES(x, op_operand(op, 1)),
                              ATTRS({"align_corners", align}));
    return pad_and_convolve(b, op, build_cast(b, resized, value_dtype(x)));
}

const Lowering tf_fused_lowerings[] = {
    {"tf._FusedMatMul", lower_fused, .variant = 0},
    {"tf._FusedConv2D", lower_fused, .variant = 1},
    {"tf.FusedPadConv2D", lower_fused_pad_conv},
    {"tf.FusedResizeAndPadConv2D", lower_fused_resize_conv},
    {0},
};
