// Raising maps: a builtin for each scalar op that has one, and formulas for the others.
#include "passes/raise/raise.h"

#include "passes/simplify/decompose.h"

static const char *const builtins[SCALAR_COUNT] = {
    [SCALAR_ADD] = "tfl.add",
    [SCALAR_SUB] = "tfl.sub",
    [SCALAR_MUL] = "tfl.mul",
    [SCALAR_DIV] = "tfl.div",
    [SCALAR_FLOOR_DIV] = "tfl.floor_div",
    [SCALAR_FLOOR_MOD] = "tfl.floor_mod",
    [SCALAR_POW] = "tfl.pow",
    [SCALAR_MIN] = "tfl.minimum",
    [SCALAR_MAX] = "tfl.maximum",
    [SCALAR_ATAN2] = "tfl.atan2",
    [SCALAR_AND] = "tfl.logical_and",
    [SCALAR_OR] = "tfl.logical_or",
    [SCALAR_XOR] = "tfl.bitwise_xor",
    [SCALAR_NOT] = "tfl.logical_not",
    [SCALAR_EQUAL] = "tfl.equal",
    [SCALAR_NOT_EQUAL] = "tfl.not_equal",
    [SCALAR_LESS] = "tfl.less",
    [SCALAR_LESS_EQUAL] = "tfl.less_equal",
    [SCALAR_SELECT] = "tfl.select_v2",
    [SCALAR_CAST] = "tfl.cast",
    [SCALAR_NEG] = "tfl.neg",
    [SCALAR_ABS] = "tfl.abs",
    [SCALAR_SIGN] = "tfl.sign",
    [SCALAR_FLOOR] = "tfl.floor",
    [SCALAR_CEIL] = "tfl.ceil",
    [SCALAR_ROUND] = "tfl.round",
    [SCALAR_SQRT] = "tfl.sqrt",
    [SCALAR_RSQRT] = "tfl.rsqrt",
    [SCALAR_EXP] = "tfl.exp",
    [SCALAR_LOG] = "tfl.log",
    [SCALAR_SIN] = "tfl.sin",
    [SCALAR_COS] = "tfl.cos",
    [SCALAR_TANH] = "tfl.tanh",
    [SCALAR_SIGMOID] = "tfl.logistic",
    [SCALAR_HARD_SWISH] = "tfl.hard_swish",
    [SCALAR_GELU] = "tfl.gelu",
    [SCALAR_GELU_TANH] = "tfl.gelu",
};

Values split_map(Builder *b, const Op *op) {
    Values results = decompose_map(b, op);
    for (int i = 0; i < op->result_count; i++) {
        if (!shape_equal(value_shape(results.at[i]), value_shape(op_result(op, i)))) {
            build_fail(b, RN_INTERNAL, "a map broadcasts beyond its scalar ops");
        }
    }
    return results;
}

// ---- Formulas ----

static Value *plus(Builder *b, Value *x, double number) {
    return build_add(b, x, build_scalar_like(b, x, number));
}

static Value *times(Builder *b, Value *x, double number) {
    return build_mul(b, x, build_scalar_like(b, x, number));
}

// log(u) * x / (u - 1) makes up for the rounding of u = 1 + x.
static Value *log_one_plus(Builder *b, Value *x) {
    Value *u = plus(b, x, 1);
    Value *rounded = plus(b, u, -1);
    Value *log = build_unary(b, SCALAR_LOG, u);
    Value *corrected = build_mul(b, log, build_div(b, x, rounded));
    Value *exact = build_select(b, build_equal(b, rounded, x), log, corrected);
    return build_select(b, build_equal(b, u, build_scalar_like(b, u, 1)), x, exact);
}

// Abramowitz and Stegun's 7.1.26, for |x|: within 1.5e-7.
static Value *erfc_of_magnitude(Builder *b, Value *x) {
    static const double terms[] = {1.061405429, -1.453152027, 1.421413741, -0.284496736,
                                   0.254829592};
    Value *t = build_div(b, build_scalar_like(b, x, 1),
                         plus(b, times(b, build_unary(b, SCALAR_ABS, x), 0.3275911), 1));
    Value *sum = times(b, t, terms[0]);
    for (size_t i = 1; i < COUNT_OF(terms); i++) {
        sum = build_mul(b, plus(b, sum, terms[i]), t);
    }
    return build_mul(b, sum, build_unary(b, SCALAR_EXP, times(b, build_mul(b, x, x), -1)));
}

static Value *error_function(Builder *b, Value *x) {
    return build_mul(b, build_unary(b, SCALAR_SIGN, x),
                     plus(b, times(b, erfc_of_magnitude(b, x), -1), 1));
}

static Value *other_leg(Builder *b, Value *x) {
    return build_unary(b, SCALAR_SQRT, build_mul(b, plus(b, x, 1), plus(b, times(b, x, -1), 1)));
}

// NULL where there is no formula.
static Value *float_formula(Builder *b, ScalarOp op, Value *x) {
    switch (op) {
    case SCALAR_EXPM1:
        return plus(b, build_unary(b, SCALAR_EXP, x), -1);
    case SCALAR_LOG1P:
        return log_one_plus(b, x);
    case SCALAR_TAN:
        return build_div(b, build_unary(b, SCALAR_SIN, x), build_unary(b, SCALAR_COS, x));
    case SCALAR_ATAN:
        return build_binary(b, SCALAR_ATAN2, x, build_scalar_like(b, x, 1));
    case SCALAR_ASIN:
        return build_binary(b, SCALAR_ATAN2, x, other_leg(b, x));
    case SCALAR_ACOS:
        return build_binary(b, SCALAR_ATAN2, other_leg(b, x), x);
    case SCALAR_COSH:
        return times(b,
                     build_add(b, build_unary(b, SCALAR_EXP, x),
                               build_unary(b, SCALAR_EXP, times(b, x, -1))),
                     0.5);
    case SCALAR_SINH:
        return build_mul(b, build_unary(b, SCALAR_TANH, x), build_unary(b, SCALAR_COSH, x));
    case SCALAR_ATANH:
        return times(b, build_sub(b, log_one_plus(b, x), log_one_plus(b, times(b, x, -1))), 0.5);
    case SCALAR_ASINH: { // |x| + x^2 / (1 + sqrt(1 + x^2)), without a square that overflows
        Value *size = build_unary(b, SCALAR_ABS, x);
        Value *inverse = build_div(b, build_scalar_like(b, x, 1),
                                   build_max(b, size, build_scalar_like(b, x, 1e-18)));
        Value *root = build_unary(b, SCALAR_SQRT, plus(b, build_mul(b, inverse, inverse), 1));
        Value *rest = build_div(b, size, build_add(b, inverse, root));
        return build_mul(b, build_unary(b, SCALAR_SIGN, x),
                         log_one_plus(b, build_add(b, size, rest)));
    }
    case SCALAR_ACOSH: {
        Value *root = build_mul(b, build_unary(b, SCALAR_SQRT, plus(b, x, -1)),
                                build_unary(b, SCALAR_SQRT, plus(b, x, 1)));
        return log_one_plus(b, build_add(b, plus(b, x, -1), root));
    }
    case SCALAR_ERF:
        return error_function(b, x);
    case SCALAR_ERFC:
        return plus(b, times(b, error_function(b, x), -1), 1);
    case SCALAR_SWISH:
        return build_mul(b, x, build_unary(b, SCALAR_SIGMOID, x));
    case SCALAR_SOFTPLUS: {
        Value *tail = build_unary(b, SCALAR_EXP, times(b, build_unary(b, SCALAR_ABS, x), -1));
        return build_add(b, build_max(b, x, build_scalar_like(b, x, 0)),
                         build_unary(b, SCALAR_LOG, plus(b, tail, 1)));
    }
    default:
        return NULL;
    }
}

// The op on operands of another type, and then its own type again.
static Value *compute_as(Builder *b, const Op *op, DType dtype) {
    Value *operands[3] = {0};
    for (int i = 0; i < op->operand_count; i++) {
        operands[i] = build_cast(b, op_operand(op, i), dtype);
    }
    return build_cast(b, build_scalar_op(b, op_scalar(op), dtype, operands),
                      result_type(op)->dtype);
}

static Value *integer_formula(Builder *b, const Op *op, Value *x) {
    ScalarOp code = op_scalar(op);
    DType dtype = value_dtype(x);
    // LiteRT takes narrow integers to be quantised. It divides no int64; sizes fit in int32, and
    // for other values the file checks that.
    bool divides_wide = (code == SCALAR_DIV || code == SCALAR_FLOOR_DIV) && dtype == DT_I64;
    for (int i = 0; divides_wide && !(x->facts && value_rank(x) == 0) && i < 2; i++) {
        Value *wide = op_operand(op, i);
        build_assert(b,
                     build_and(b, build_less(b, build_size(b, INT32_MIN), wide),
                               build_less_equal(b, wide, build_size(b, INT32_MAX))),
                     NO_VALUES, "LiteRT divides only what fits in int32");
    }
    if (dtype_size(dtype) < sizeof(int32_t) || divides_wide) {
        return compute_as(b, op, DT_I32);
    }
    if (code == SCALAR_ABS) {
        return build_max(b, x, build_unary(b, SCALAR_NEG, x));
    }
    if (code == SCALAR_SIGN) {
        return build_min(b, build_max(b, x, build_scalar_like(b, x, -1)),
                         build_scalar_like(b, x, 1));
    }
    return NULL;
}

static Value *formula(Builder *b, const Op *op) {
    ScalarOp code = op_scalar(op);
    Value *x = op_operand(op, 0);
    if (code == SCALAR_CAST || code == SCALAR_SELECT) {
        return NULL;
    }
    if (code == SCALAR_REM) {
        Value *rest = build_binary(b, SCALAR_FLOOR_MOD, build_unary(b, SCALAR_ABS, x),
                                   build_unary(b, SCALAR_ABS, op_operand(op, 1)));
        return build_mul(b, rest, build_unary(b, SCALAR_SIGN, x));
    }
    if (code == SCALAR_FLOOR_DIV && value_dtype(x) == DT_F32) { // LiteRT's fails on a zero
        return build_unary(b, SCALAR_FLOOR, build_div(b, x, op_operand(op, 1)));
    }
    if (code == SCALAR_XOR && value_dtype(x) == DT_BOOL) {
        return build_binary(b, SCALAR_NOT_EQUAL, x, op_operand(op, 1));
    }
    return dtype_is_integer(value_dtype(x)) ? integer_formula(b, op, x) : float_formula(b, code, x);
}

// ---- Activations ----

static bool is_number(const Value *value, double number) {
    double found;
    return value_is_splat(value, &found) && found == number;
}

// The operand of a binary op that has the result's shape, where the other is this number.
static Value *beside_number(const Op *op, double number) {
    for (int i = 0; i < 2; i++) {
        if (is_number(op_operand(op, !i), number) &&
            shape_equal(value_shape(op_operand(op, i)), &result_type(op)->shape)) {
            return op_operand(op, i);
        }
    }
    return NULL;
}

// Changes the activation of the builtin that gives x, if nothing else sees x.
static bool absorb(Builder *b, Value *x, const char *present, const char *wanted) {
    if (!x->op || !value_has_one_use(x) ||
        !string_is(op_string(x->op, LITE_ACTIVATION, ""), present)) {
        return false;
    }
    op_set_attr(x->op, LITE_ACTIVATION, attr_text(b->arena, wanted));
    x->op->location = b->location;
    return true;
}

static Value *as_clamp(Builder *b, const Op *op) {
    bool is_floor = op_scalar(op) == SCALAR_MAX;
    Value *x = beside_number(op, is_floor ? 0 : 6);
    if (!x || absorb(b, x, is_floor ? "NONE" : "RELU", is_floor ? "RELU" : "RELU6")) {
        return x;
    }
    if (is_floor) {
        return lite_value(b, "tfl.relu", VALUES(x), NO_ATTRS, x->type);
    }
    const Op *relu = lite_source(x, "tfl.relu");
    return relu ? lite_value(b, "tfl.relu6", op_operands(relu, 0), NO_ATTRS, x->type) : NULL;
}

static bool is_plain(const Op *op) {
    return op && string_is(op_string(op, LITE_ACTIVATION, "NONE"), "NONE");
}

// select(0 < x, x, x * alpha) and select(x < 0, exp(x) - 1, x).
static Value *as_rectifier(Builder *b, const Op *op) {
    const Op *test = lite_source(op_operand(op, 0), "tfl.less");
    Value *x = op_operand(op, 1);
    const Op *leak = lite_source(op_operand(op, 2), "tfl.mul");
    double alpha;
    if (test && is_plain(leak) && beside_number(test, 0) == x && op_operand(test, 1) == x &&
        op_operand(leak, 0) == x && value_is_splat(op_operand(leak, 1), &alpha) &&
        beside_number(leak, alpha)) {
        return lite_value(b, "tfl.leaky_relu", VALUES(x),
                          ATTRS({"alpha", attr_float(b->arena, alpha)}), x->type);
    }
    x = op_operand(op, 2);
    const Op *sum = lite_source(op_operand(op, 1), "tfl.add");
    Value *power = is_plain(sum) ? beside_number(sum, -1) : NULL;
    if (test && power && lite_source(power, "tfl.exp") && op_operand(power->op, 0) == x &&
        beside_number(test, 0) == x && op_operand(test, 0) == x) {
        return lite_value(b, "tfl.elu", VALUES(x), NO_ATTRS, x->type);
    }
    return NULL;
}

static Value *as_activation(Builder *b, const Op *op) {
    ScalarOp code = op_scalar(op);
    if (result_type(op)->dtype != DT_F32) {
        return NULL;
    }
    if (code == SCALAR_MAX || code == SCALAR_MIN) {
        return as_clamp(b, op);
    }
    return code == SCALAR_SELECT ? as_rectifier(b, op) : NULL;
}

Value *raise_map(Builder *b, const Op *op) {
    ScalarOp code = op_scalar(op);
    Value *result = as_activation(b, op);
    result = result ? result : formula(b, op);
    if (result) {
        return result;
    }
    if (!builtins[code]) {
        build_fail(b, RN_UNSUPPORTED, "LiteRT has no builtin for %s", scalar_name(code));
    }
    Values operands = op_operands(op, 0);
    if (code == SCALAR_ATAN2) { // it does not broadcast
        Dims dims = build_dims(b, build_add(b, operands.at[0], operands.at[1]));
        Value *y = build_broadcast(b, operands.at[0], dims);
        Value *x = build_broadcast(b, operands.at[1], dims);
        return lite_value(b, builtins[code], VALUES(y, x), NO_ATTRS, result_type(op));
    }
    NamedAttr attr = {"approximate", attr_bool(code == SCALAR_GELU_TANH)};
    bool activates = code == SCALAR_ADD || code == SCALAR_SUB || code == SCALAR_MUL;
    if (activates) {
        attr = lite_no_activation(b);
    }
    return lite_value(b, builtins[code], operands,
                      (AttrList){&attr, activates || code == SCALAR_GELU_TANH}, result_type(op));
}
