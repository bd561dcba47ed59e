// Operands, activations and windows of LiteRT's ops.
#include "lower/tfl/common.h"

#include <math.h>

Value *tfl_optional(const Op *op, int index) {
    if (index >= op->operand_count) {
        return NULL;
    }
    Value *value = op_operand(op, index);
    bool is_marker = value_dtype(value) == DT_BOOL && shape_equal(value_shape(value), &SHAPE(0, 0));
    return is_marker || value->type->kind == TYPE_NONE ? NULL : value;
}

Value *tfl_operand(Builder *b, const Op *op, int index) {
    Value *value = tfl_optional(op, index);
    if (!value) {
        build_fail(b, RN_INVALID_MODEL, "it lacks input %d", index);
    }
    return value;
}

Activation tfl_activation(const Op *op) {
    static const char *const names[] = {"NONE",     "RELU", "RELU_N1_TO_1", "RELU6", "TANH",
                                        "SIGN_BIT", NULL};
    return (Activation)op_choice(op, "fused_activation_function", names, ACTIVATION_NONE);
}

float activation_low(Activation activation) {
    static const float lows[] = {-INFINITY, 0, -1, 0, -INFINITY, -INFINITY, 0};
    return lows[activation];
}

float activation_high(Activation activation) {
    static const float highs[] = {INFINITY, INFINITY, 1, 6, INFINITY, INFINITY, 1};
    return highs[activation];
}

Value *tfl_clamp(Builder *b, Activation activation, Value *x) {
    if (isfinite(activation_low(activation))) {
        x = build_max(b, x, build_scalar_like(b, x, activation_low(activation)));
    }
    if (isfinite(activation_high(activation))) {
        x = build_min(b, x, build_scalar_like(b, x, activation_high(activation)));
    }
    return x;
}

Bounds tfl_bounds(const Op *op, const Type *type) {
    return type_bounds(type, activation_low(tfl_activation(op)),
                       activation_high(tfl_activation(op)));
}

Window tfl_window(Builder *b, const Op *op, const char *axes) {
    static const char *const paddings[] = {"VALID", "SAME", NULL};
    Window window = {.padding = (Padding)op_choice(op, "padding", paddings, PADDING_SAME)};
    for (int axis = 0; axes[axis]; axis++) {
        char stride[] = "stride_?";
        char dilation[] = "dilation_?_factor";
        *strchr(stride, '?') = *strchr(dilation, '?') = axes[axis];
        window.strides[axis] = op_int(op, stride, 1);
        window.dilations[axis] = op_int(op, dilation, 1);
        build_require(b, window.strides[axis] > 0 && window.dilations[axis] > 0,
                      "its strides and dilations must be positive");
    }
    return window;
}
