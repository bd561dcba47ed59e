// Elementwise ops, on plain and on quantised tensors.
#include "lower/tfl/common.h"

#include <math.h>

static Value *require_plain(Builder *b, Value *x) {
    if (is_quantized(x)) {
        build_fail(b, RN_UNSUPPORTED, "it has no quantised form");
    }
    return x;
}

// ---- One operand ----

static Value *lower_scalar(Builder *b, const Op *op) {
    return build_unary(b, (ScalarOp)lowering_variant(op), require_plain(b, op_operand(op, 0)));
}

static Value *lower_square(Builder *b, const Op *op) {
    return tf_square(b, require_plain(b, op_operand(op, 0)));
}

static Value *lower_function(Builder *b, const Op *op) {
    static const ScalarOp scalars[] = {
        [UNARY_ABS] = SCALAR_ABS,
        [UNARY_EXP] = SCALAR_EXP,
        [UNARY_GELU] = SCALAR_GELU,
        [UNARY_GELU_TANH] = SCALAR_GELU_TANH,
        [UNARY_HARD_SWISH] = SCALAR_HARD_SWISH,
        [UNARY_LOG] = SCALAR_LOG,
        [UNARY_LOGISTIC] = SCALAR_SIGMOID,
        [UNARY_RSQRT] = SCALAR_RSQRT,
        [UNARY_TANH] = SCALAR_TANH,
    };
    UnaryKind kind =
        op_bool(op, "approximate", false) ? UNARY_GELU_TANH : (UnaryKind)lowering_variant(op);
    Value *x = op_operand(op, 0);
    if (is_quantized(x)) {
        return tfl_quantized_unary(b, kind, x, tfl_result_type(op));
    }
    return kind == UNARY_ELU ? tf_apply(b, "tf.Elu", VALUES(x), NO_ATTRS)
                             : build_unary(b, scalars[kind], x);
}

static Value *lower_relu(Builder *b, const Op *op) {
    Activation activation = (Activation)lowering_variant(op);
    Value *x = op_operand(op, 0);
    const Type *type = tfl_result_type(op);
    if (!is_quantized(x)) {
        return tfl_clamp(b, activation, x);
    }
    return tfl_quantized_relu(
        b, x, 1, type, type_bounds(type, activation_low(activation), activation_high(activation)));
}

static Value *lower_leaky_relu(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    const Type *type = tfl_result_type(op);
    if (!is_quantized(x)) {
        return tf_apply(b, "tf.LeakyRelu", VALUES(x), op->attrs);
    }
    return tfl_quantized_relu(b, x, (float)op_float(op, "alpha", 0), type,
                              dtype_bounds(type->dtype));
}

static Value *lower_quantize(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    return value_dtype(x) == DT_F32 ? build_quantize(b, x, tfl_result_type(op))
                                    : build_requantize(b, x, tfl_result_type(op));
}

static Value *lower_dequantize(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    return dtype_is_float(value_dtype(x)) ? build_cast(b, x, DT_F32) : build_dequantize(b, x);
}

// ---- Two operands ----

// LiteRT's own test, which lets a scale be slightly off.
static bool has_power_scale(const Type *type) {
    float exponent = log2f(type_affine(type).scale);
    return fabsf(exponent - roundf(exponent)) < 1e-3F;
}

static Value *lower_arithmetic(Builder *b, const Op *op) {
    BinaryKind kind = (BinaryKind)lowering_variant(op);
    Value *x = op_operand(op, 0);
    Value *y = op_operand(op, 1);
    const Type *type = tfl_result_type(op);
    if (is_quantized(x)) {
        if (kind <= BINARY_SUB && type->dtype == DT_I16 && op_bool(op, "pot_scale_int16", false) &&
            has_power_scale(x->type) && has_power_scale(y->type) && has_power_scale(type)) {
            kind = kind == BINARY_ADD ? BINARY_SHIFTED_ADD : BINARY_SHIFTED_SUB;
        }
        return build_qbinary(b, kind, x, y, type, tfl_bounds(op, type));
    }
    if (kind == BINARY_SQUARED_DIFFERENCE) {
        return tf_square(b, build_sub(b, x, y));
    }
    if (kind == BINARY_PRELU) {
        return build_select(b, tf_is_below(b, x, 0), build_mul(b, x, y), x);
    }
    static const ScalarOp scalars[] = {[BINARY_ADD] = SCALAR_ADD,
                                       [BINARY_SUB] = SCALAR_SUB,
                                       [BINARY_MUL] = SCALAR_MUL,
                                       [BINARY_DIV] = SCALAR_DIV};
    return tfl_clamp(b, tfl_activation(op), build_binary(b, scalars[kind], x, y));
}

static Value *lower_binary(Builder *b, const Op *op) {
    return build_binary(b, (ScalarOp)lowering_variant(op), require_plain(b, op_operand(op, 0)),
                        op_operand(op, 1));
}

// The converter gives both operands the result's parameters, so stored values do.
static Value *lower_extreme(Builder *b, const Op *op) {
    Value *x = build_stored(b, op_operand(op, 0));
    Value *y = build_stored(b, op_operand(op, 1));
    return build_retype(b, build_binary(b, (ScalarOp)lowering_variant(op), x, y),
                        tfl_result_type(op));
}

// A negated variant swaps the operands.
static Value *lower_comparison(Builder *b, const Op *op) {
    int variant = lowering_variant(op);
    Value *x = op_operand(op, variant < 0);
    Value *y = op_operand(op, variant > 0);
    if (is_quantized(x) && is_quantized(y) && value_dtype(x) != DT_I16) {
        x = tfl_comparable(b, x);
        y = tfl_comparable(b, y);
    }
    return build_binary(b, (ScalarOp)(variant < 0 ? -variant : variant), build_stored(b, x),
                        build_stored(b, y));
}

const Lowering tfl_elementwise_lowerings[] = {
    {"tfl.ceil", lower_scalar, .variant = SCALAR_CEIL},
    {"tfl.cos", lower_scalar, .variant = SCALAR_COS},
    {"tfl.floor", lower_scalar, .variant = SCALAR_FLOOR},
    {"tfl.imag", lower_scalar, .variant = SCALAR_IMAG},
    {"tfl.logical_not", lower_scalar, .variant = SCALAR_NOT},
    {"tfl.neg", lower_scalar, .variant = SCALAR_NEG},
    {"tfl.real", lower_scalar, .variant = SCALAR_REAL},
    {"tfl.round", lower_scalar, .variant = SCALAR_ROUND},
    {"tfl.sign", lower_scalar, .variant = SCALAR_SIGN},
    {"tfl.sin", lower_scalar, .variant = SCALAR_SIN},
    {"tfl.sqrt", lower_scalar, .variant = SCALAR_SQRT},
    {"tfl.square", lower_square},
    {"tfl.abs", lower_function, .variant = UNARY_ABS},
    {"tfl.elu", lower_function, .variant = UNARY_ELU},
    {"tfl.exp", lower_function, .variant = UNARY_EXP},
    {"tfl.gelu", lower_function, .variant = UNARY_GELU},
    {"tfl.hard_swish", lower_function, .variant = UNARY_HARD_SWISH},
    {"tfl.log", lower_function, .variant = UNARY_LOG},
    {"tfl.logistic", lower_function, .variant = UNARY_LOGISTIC},
    {"tfl.rsqrt", lower_function, .variant = UNARY_RSQRT},
    {"tfl.tanh", lower_function, .variant = UNARY_TANH},
    {"tfl.relu", lower_relu, .variant = ACTIVATION_RELU},
    {"tfl.relu6", lower_relu, .variant = ACTIVATION_RELU6},
    {"tfl.relu_0_to_1", lower_relu, .variant = ACTIVATION_RELU_0_TO_1},
    {"tfl.relu_n1_to_1", lower_relu, .variant = ACTIVATION_RELU_N1_TO_1},
    {"tfl.leaky_relu", lower_leaky_relu},
    {"tfl.quantize", lower_quantize},
    {"tfl.dequantize", lower_dequantize},
    {"tfl.add", lower_arithmetic, .variant = BINARY_ADD},
    {"tfl.div", lower_arithmetic, .variant = BINARY_DIV},
    {"tfl.mul", lower_arithmetic, .variant = BINARY_MUL},
    {"tfl.prelu", lower_arithmetic, .variant = BINARY_PRELU},
    {"tfl.squared_difference", lower_arithmetic, .variant = BINARY_SQUARED_DIFFERENCE},
    {"tfl.sub", lower_arithmetic, .variant = BINARY_SUB},
    {"tfl.atan2", lower_binary, .variant = SCALAR_ATAN2},
    {"tfl.bitwise_xor", lower_binary, .variant = SCALAR_XOR},
    {"tfl.floor_div", lower_binary, .variant = SCALAR_FLOOR_DIV},
    {"tfl.floor_mod", lower_binary, .variant = SCALAR_FLOOR_MOD},
    {"tfl.logical_and", lower_binary, .variant = SCALAR_AND},
    {"tfl.logical_or", lower_binary, .variant = SCALAR_OR},
    {"tfl.pow", lower_binary, .variant = SCALAR_POW},
    {"tfl.right_shift", lower_binary, .variant = SCALAR_SHIFT_RIGHT},
    {"tfl.maximum", lower_extreme, .variant = SCALAR_MAX},
    {"tfl.minimum", lower_extreme, .variant = SCALAR_MIN},
    {"tfl.equal", lower_comparison, .variant = SCALAR_EQUAL},
    {"tfl.greater", lower_comparison, .variant = -SCALAR_LESS},
    {"tfl.greater_equal", lower_comparison, .variant = -SCALAR_LESS_EQUAL},
    {"tfl.less", lower_comparison, .variant = SCALAR_LESS},
    {"tfl.less_equal", lower_comparison, .variant = SCALAR_LESS_EQUAL},
    {"tfl.not_equal", lower_comparison, .variant = SCALAR_NOT_EQUAL},
    {0},
};
