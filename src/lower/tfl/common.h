// What the lowerings of LiteRT's ops share.
#pragma once

#include "lower/tf/common.h"
#include "ops/quantized/quantized.h"

// NULL where the operand is absent. `tfl.no_value` lowers to a constant bool[0, 0].
Value *tfl_optional(const Op *op, int index);
// An operand that must be present.
Value *tfl_operand(Builder *b, const Op *op, int index);

static inline const Type *tfl_result_type(const Op *op) {
    return op_result(op, 0)->type;
}

static inline bool is_quantized(const Value *value) {
    return value->type->quant != NULL;
}

static inline Value *tfl_floats(Builder *b, Value *x) {
    return is_quantized(x) ? build_dequantize(b, x) : x;
}

// A custom option, which writers store as a bool or as an integer.
static inline bool tfl_flag(const Op *op, const char *name) {
    const Attr *attr = op_attr(op, name);
    return attr && (attr->kind == ATTR_BOOL || attr->kind == ATTR_INT) && attr->integer != 0;
}

// As the options name them.
typedef enum Activation {
    ACTIVATION_NONE,
    ACTIVATION_RELU,
    ACTIVATION_RELU_N1_TO_1,
    ACTIVATION_RELU6,
    ACTIVATION_TANH,
    ACTIVATION_SIGN_BIT,
    ACTIVATION_RELU_0_TO_1, // only as an op
} Activation;

Activation tfl_activation(const Op *op);
// The real values that an activation lets through. Those that are no clamp let all through.
float activation_low(Activation activation);
float activation_high(Activation activation);
// The op's fused activation as a clamp, which is all that most ops make of it: on plain numbers,
// and as the bounds of a quantised result.
Value *tfl_clamp(Builder *b, Activation activation, Value *x);
Bounds tfl_bounds(const Op *op, const Type *type);

// The op's padding, and the strides and dilations of the axes that `axes` spells, such as "hw".
Window tfl_window(Builder *b, const Op *op, const char *axes);

// ---- products.c ----

// Rows of quantised weights, each with its scale.
typedef struct Filter {
    Value *stored;
    const double *scales;
    size_t scale_count; // 1, or one for each row
    int32_t zero;
} Filter;

// `axis` is the one that the weights may have several scales along.
Filter tfl_filter(Builder *b, Value *weights, int axis);
// The rows of several matrices, one after the other.
Filter tfl_join_filters(Builder *b, Values matrices);
// Float x[rows, k] by the rows of a filter, with x quantised row by row. `bias` may be NULL.
Value *tfl_hybrid_product(Builder *b, Value *x, Filter filter, Value *bias, bool asymmetric,
                          Activation activation);
// Quantised x[rows, k] by the rows of a filter, whose scales lead from a sum to a step of `type`.
Value *tfl_integer_product(Builder *b, Value *x, Filter filter, Value *bias, const Type *type,
                           Bounds bounds);

// ---- tables.c ----

typedef enum UnaryKind {
    UNARY_ABS,
    UNARY_ELU,
    UNARY_EXP,
    UNARY_GELU,
    UNARY_GELU_TANH,
    UNARY_HARD_SWISH,
    UNARY_LOG,
    UNARY_LOGISTIC,
    UNARY_RSQRT,
    UNARY_TANH,
} UnaryKind;

// Functions of a quantised x, with LiteRT's roundings.
Value *tfl_quantized_unary(Builder *b, UnaryKind kind, Value *x, const Type *type);
// x where it is positive and alpha * x elsewhere, within the bounds.
Value *tfl_quantized_relu(Builder *b, Value *x, float alpha, const Type *type, Bounds bounds);
// int32 values that compare as LiteRT compares the real ones.
Value *tfl_comparable(Builder *b, Value *x);
// A uint8 part of a concatenation, in the result's parameters.
Value *tfl_rescale_part(Builder *b, Value *x, const Type *type);
