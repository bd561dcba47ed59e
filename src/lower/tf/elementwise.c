// Elementwise arithmetic, comparisons, selection and casts.
#include "lower/tf/common.h"
#include "lower/variants.h"

#include <math.h>

static Value *lower_unary(Builder *b, const Op *op) {
    return build_unary(b, (ScalarOp)lowering_variant(op), op_operand(op, 0));
}

static Value *lower_binary(Builder *b, const Op *op) {
    return build_binary(b, (ScalarOp)lowering_variant(op), op_operand(op, 0), op_operand(op, 1));
}

static Value *lower_swapped(Builder *b, const Op *op) {
    return build_binary(b, (ScalarOp)lowering_variant(op), op_operand(op, 1), op_operand(op, 0));
}

// ---- Arithmetic ----

static Value *lower_square(Builder *b, const Op *op) {
    return tf_square(b, op_operand(op, 0));
}

static Value *lower_reciprocal(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    return build_div(b, build_scalar_like(b, x, 1), x);
}

static Value *lower_round(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    return dtype_is_integer(value_dtype(x)) ? x : build_unary(b, SCALAR_ROUND, x);
}

static Value *lower_squared_difference(Builder *b, const Op *op) {
    Value *difference = build_sub(b, op_operand(op, 0), op_operand(op, 1));
    return build_mul(b, tf_conjugate(b, difference), difference);
}

static Value *lower_truncate_div(Builder *b, const Op *op) {
    Value *quotient = build_div(b, op_operand(op, 0), op_operand(op, 1));
    if (!dtype_is_float(value_dtype(quotient))) {
        return quotient;
    }
    Value *up = build_unary(b, SCALAR_CEIL, quotient);
    Value *down = build_unary(b, SCALAR_FLOOR, quotient);
    return build_select(b, tf_is_below(b, quotient, 0), up, down);
}

static Value *zero_where_zero(Builder *b, Value *test, Value *result) {
    return build_select(b, tf_is(b, test, 0), build_scalar_like(b, result, 0), result);
}

// The variant's result, but zero where the second operand is.
static Value *lower_no_nan(Builder *b, const Op *op) {
    return zero_where_zero(b, op_operand(op, 1), lower_binary(b, op));
}

static Value *lower_x_div_y(Builder *b, const Op *op) {
    return zero_where_zero(b, op_operand(op, 0), lower_binary(b, op));
}

static Value *lower_x_log_y(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    Value *log = build_unary(b, (ScalarOp)lowering_variant(op), op_operand(op, 1));
    return zero_where_zero(b, x, build_mul(b, x, log));
}

static Value *add_anything(Builder *b, Value *x, Value *y) {
    return value_dtype(x) == DT_VARIANT ? build_variant_add(b, x, y) : build_add(b, x, y);
}

static Value *lower_add(Builder *b, const Op *op) {
    return add_anything(b, op_operand(op, 0), op_operand(op, 1));
}

// As a tree, whose rounding error grows with the logarithm of the count.
static Value *add_operands(Builder *b, const Op *op, int first, int count) {
    if (count <= 1) {
        return op_operand(op, first);
    }
    int half = (count + 1) / 2;
    Value *left = add_operands(b, op, first, half);
    Value *right = add_operands(b, op, first + half, count - half);
    tf_check_same_shape(b, right, left);
    return add_anything(b, left, right);
}

static Value *lower_add_n(Builder *b, const Op *op) {
    return add_operands(b, op, 0, op->operand_count);
}

static Value *lower_clip_by_value(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    for (int i = 1; i < 3; i++) {
        if (value_rank(op_operand(op, i)) > 0) {
            tf_check_same_shape(b, op_operand(op, i), x);
        }
    }
    if (!dtype_is_complex(value_dtype(x))) {
        return build_max(b, build_min(b, x, op_operand(op, 2)), op_operand(op, 1));
    }
    Value *parts[2];
    for (int i = 0; i < 2; i++) {
        ScalarOp part = i ? SCALAR_IMAG : SCALAR_REAL;
        Value *capped =
            build_min(b, build_unary(b, part, x), build_unary(b, part, op_operand(op, 2)));
        parts[i] = build_max(b, capped, build_unary(b, part, op_operand(op, 1)));
    }
    return build_binary(b, SCALAR_COMPLEX, parts[0], parts[1]);
}

static Value *lower_erfinv(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    Value *probability = tf_times(b, tf_plus(b, x, 1), 0.5);
    return tf_times(b, build_unary(b, SCALAR_NDTRI, probability), M_SQRT1_2);
}

// For n > 0, the nth derivative of digamma is (-1)^(n + 1) n! zeta(n + 1, x).
static Value *lower_polygamma(Builder *b, const Op *op) {
    Value *n = op_operand(op, 0);
    Value *x = op_operand(op, 1);
    Value *next = tf_plus(b, n, 1);
    Value *factorial = build_unary(b, SCALAR_EXP, build_unary(b, SCALAR_LGAMMA, next));
    Value *sign = build_binary(b, SCALAR_POW, build_scalar_like(b, n, -1), next);
    Value *zeta = build_binary(b, SCALAR_ZETA, next, x);
    Value *derivative = build_mul(b, build_mul(b, sign, factorial), zeta);
    Value *result = build_select(b, tf_is(b, n, 0), build_unary(b, SCALAR_DIGAMMA, x), derivative);
    Value *whole = build_equal(b, build_unary(b, SCALAR_FLOOR, n), build_unary(b, SCALAR_ABS, n));
    return build_select(b, whole, result, build_scalar_like(b, x, NAN));
}

static Value *lower_population_count(Builder *b, const Op *op) {
    return build_cast(b, build_unary(b, SCALAR_POPCOUNT, op_operand(op, 0)), DT_U8);
}

static Value *lower_cross(Builder *b, const Op *op) {
    Value *x = tf_operand_of_min_rank(b, op, 0, 1);
    Value *y = op_operand(op, 1);
    tf_check_same_shape(b, x, y);
    tf_check_same_size(b, build_dim(b, x, -1), build_size(b, 3), "the last axis must have size 3");
    Value *parts[3];
    for (int i = 0; i < 3; i++) {
        int j = (i + 1) % 3;
        int k = (i + 2) % 3;
        parts[i] = build_sub(b, build_mul(b, tf_take(b, x, -1, j), tf_take(b, y, -1, k)),
                             build_mul(b, tf_take(b, x, -1, k), tf_take(b, y, -1, j)));
    }
    return build_stack(b, (Values){parts, 3}, value_rank(x) - 1);
}

// ---- Complex numbers ----

static Value *lower_conj(Builder *b, const Op *op) {
    return tf_conjugate(b, op_operand(op, 0));
}

static Value *lower_angle(Builder *b, const Op *op) {
    Value *imaginary = build_unary(b, SCALAR_IMAG, op_operand(op, 0));
    return build_binary(b, SCALAR_ATAN2, imaginary, build_unary(b, SCALAR_REAL, op_operand(op, 0)));
}

// ---- Tests and selection ----

static bool shapes_cannot_broadcast(Builder *b, Value *x, Value *y) {
    for (int i = 1; i <= value_rank(x) && i <= value_rank(y); i++) {
        Size first = value_size(x, -i);
        Size second = value_size(y, -i);
        if (first != 1 && second != 1 && !size_same(first, second)) {
            if (size_differs(tf_static_dim(b, x, -i), tf_static_dim(b, y, -i))) {
                return true;
            }
        }
    }
    return false;
}

static Value *lower_equality(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    Value *y = op_operand(op, 1);
    if (!op_bool(op, "incompatible_shape_error", true) && shapes_cannot_broadcast(b, x, y)) {
        return build_scalar(b, DT_BOOL, lowering_variant(op) == SCALAR_NOT_EQUAL);
    }
    return lower_binary(b, op);
}

static Value *lower_approximate_equal(Builder *b, const Op *op) {
    tf_check_same_shape(b, op_operand(op, 0), op_operand(op, 1));
    Value *gap = build_unary(b, SCALAR_ABS, build_sub(b, op_operand(op, 0), op_operand(op, 1)));
    return build_less_equal(b, gap, build_scalar_like(b, gap, op_float(op, "tolerance", 1e-5)));
}

static Value *lower_is_nan(Builder *b, const Op *op) {
    return build_binary(b, SCALAR_NOT_EQUAL, op_operand(op, 0), op_operand(op, 0));
}

// Compares the magnitude with infinity.
static Value *lower_magnitude_test(Builder *b, const Op *op) {
    Value *magnitude = build_unary(b, SCALAR_ABS, op_operand(op, 0));
    return build_binary(b, (ScalarOp)lowering_variant(op), magnitude,
                        build_scalar_like(b, magnitude, INFINITY));
}

static Value *lower_select_v2(Builder *b, const Op *op) {
    return build_select(b, op_operand(op, 0), op_operand(op, 1), op_operand(op, 2));
}

// The condition is a scalar, has the shape of the others, or chooses whole rows.
static Value *lower_select(Builder *b, const Op *op) {
    Value *condition = op_operand(op, 0);
    Value *x = op_operand(op, 1);
    tf_check_same_shape(b, x, op_operand(op, 2));
    if (value_rank(condition) == 1 && value_rank(x) > 1) {
        tf_check_same_size(b, build_dim(b, condition, 0), build_dim(b, x, 0),
                           "the condition must have one element for each row");
        condition = tf_along_axis(b, condition, 0, value_rank(x));
    } else if (value_rank(condition) > 0) {
        tf_check_same_shape(b, condition, x);
    }
    return build_select(b, condition, x, op_operand(op, 2));
}

// ---- Casts ----

static int mantissa_bits(DType dtype) {
    static const int bits[DT_COUNT] = {[DT_BF16] = 7, [DT_F16] = 10, [DT_F32] = 23, [DT_F64] = 52};
    return bits[dtype];
}

// Clears the mantissa bits that `target` lacks, so that the cast rounds towards zero.
static Value *truncate_mantissa(Builder *b, Value *x, DType target) {
    DType source = value_dtype(x);
    int lost = mantissa_bits(source) - mantissa_bits(target);
    if (!mantissa_bits(target) || lost <= 0 || dtype_size(source) <= dtype_size(target)) {
        return x;
    }
    Value *bits = build_bitcast(b, x, type_element(b->arena, source == DT_F64 ? DT_I64 : DT_I32));
    Value *kept = build_and(b, bits, build_scalar_like(b, bits, -ldexp(1, lost)));
    Value *truncated = build_bitcast(b, kept, type_element(b->arena, source));
    return build_select(b, build_equal(b, x, x), truncated, x);
}

static DType required_dtype(Builder *b, const Op *op, const char *attr) {
    DType dtype = tf_result_dtype(op, attr, 0, DT_NONE);
    build_require(b, dtype != DT_NONE, "attribute \"%s\" is missing", attr);
    return dtype;
}

static Value *lower_cast(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    DType target = required_dtype(b, op, "DstT");
    if (op_bool(op, "Truncate", false)) {
        x = truncate_mantissa(b, x, target);
    }
    return build_cast(b, x, target);
}

static Value *lower_bitcast(Builder *b, const Op *op) {
    const Type *element = type_element(b->arena, required_dtype(b, op, "type"));
    return build_bitcast(b, op_operand(op, 0), element);
}

#define UNARY(name, code)                                                                          \
    { "tf." #name, lower_unary, .variant = SCALAR_##code }
#define BINARY(name, code)                                                                         \
    { "tf." #name, lower_binary, .variant = SCALAR_##code }

const Lowering tf_elementwise_lowerings[] = {
    UNARY(Abs, ABS),
    UNARY(Acos, ACOS),
    UNARY(Acosh, ACOSH),
    UNARY(Asin, ASIN),
    UNARY(Asinh, ASINH),
    UNARY(Atan, ATAN),
    UNARY(Atanh, ATANH),
    UNARY(Ceil, CEIL),
    UNARY(ComplexAbs, ABS),
    UNARY(Cos, COS),
    UNARY(Cosh, COSH),
    UNARY(Digamma, DIGAMMA),
    UNARY(Erf, ERF),
    UNARY(Erfc, ERFC),
    UNARY(Exp, EXP),
    UNARY(Expm1, EXPM1),
    UNARY(Floor, FLOOR),
    UNARY(Imag, IMAG),
    UNARY(Invert, NOT),
    UNARY(Lgamma, LGAMMA),
    UNARY(Log, LOG),
    UNARY(Log1p, LOG1P),
    UNARY(LogicalNot, NOT),
    UNARY(Ndtri, NDTRI),
    UNARY(Neg, NEG),
    UNARY(Real, REAL),
    UNARY(Rint, ROUND),
    UNARY(Rsqrt, RSQRT),
    UNARY(Sigmoid, SIGMOID),
    UNARY(Sign, SIGN),
    UNARY(Sin, SIN),
    UNARY(Sinh, SINH),
    UNARY(Softplus, SOFTPLUS),
    UNARY(Sqrt, SQRT),
    UNARY(Tan, TAN),
    UNARY(Tanh, TANH),

    BINARY(Atan2, ATAN2),
    BINARY(BitwiseAnd, AND),
    BINARY(BitwiseOr, OR),
    BINARY(BitwiseXor, XOR),
    BINARY(Complex, COMPLEX),
    BINARY(Div, DIV),
    BINARY(FloorDiv, FLOOR_DIV),
    BINARY(FloorMod, FLOOR_MOD),
    BINARY(Igamma, IGAMMA),
    BINARY(Igammac, IGAMMAC),
    BINARY(LeftShift, SHIFT_LEFT),
    BINARY(Less, LESS),
    BINARY(LessEqual, LESS_EQUAL),
    BINARY(LogicalAnd, AND),
    BINARY(LogicalOr, OR),
    BINARY(Maximum, MAX),
    BINARY(Minimum, MIN),
    BINARY(Mod, REM),
    BINARY(Mul, MUL),
    BINARY(NextAfter, NEXT_AFTER),
    BINARY(Pow, POW),
    BINARY(RealDiv, DIV),
    BINARY(RightShift, SHIFT_RIGHT),
    BINARY(Sub, SUB),
    BINARY(TruncateMod, REM),
    BINARY(Zeta, ZETA),
    {"tf.Greater", lower_swapped, .variant = SCALAR_LESS},
    {"tf.GreaterEqual", lower_swapped, .variant = SCALAR_LESS_EQUAL},
    {"tf.Equal", lower_equality, .variant = SCALAR_EQUAL},
    {"tf.NotEqual", lower_equality, .variant = SCALAR_NOT_EQUAL},
    {"tf.ApproximateEqual", lower_approximate_equal},
    {"tf.Square", lower_square},
    {"tf.Reciprocal", lower_reciprocal},
    {"tf.Inv", lower_reciprocal},
    {"tf.Round", lower_round},
    {"tf.SquaredDifference", lower_squared_difference},
    {"tf.TruncateDiv", lower_truncate_div},
    {"tf.DivNoNan", lower_no_nan, .variant = SCALAR_DIV},
    {"tf.MulNoNan", lower_no_nan, .variant = SCALAR_MUL},
    {"tf.Xdivy", lower_x_div_y, .variant = SCALAR_DIV},
    {"tf.Xlogy", lower_x_log_y, .variant = SCALAR_LOG},
    {"tf.Xlog1py", lower_x_log_y, .variant = SCALAR_LOG1P},
    {"tf.Add", lower_add},
    {"tf.AddV2", lower_add},
    {"tf.AddN", lower_add_n},
    {"tf.AccumulateNV2", lower_add_n},
    {"tf.ClipByValue", lower_clip_by_value},
    {"tf.Erfinv", lower_erfinv},
    {"tf.Polygamma", lower_polygamma},
    {"tf.PopulationCount", lower_population_count},
    {"tf.Cross", lower_cross},
    {"tf.Conj", lower_conj},
    {"tf.Angle", lower_angle},
    {"tf.IsNan", lower_is_nan},
    {"tf.IsInf", lower_magnitude_test, .variant = SCALAR_EQUAL},
    {"tf.IsFinite", lower_magnitude_test, .variant = SCALAR_LESS},
    {"tf.Select", lower_select},
    {"tf.SelectV2", lower_select_v2},
    {"tf.Cast", lower_cast},
    {"tf.Bitcast", lower_bitcast},
    {0},
};
