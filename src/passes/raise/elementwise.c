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

// The highest power comes first.
static Value *polynomial(Builder *b, Value *x, const double *terms, size_t count) {
    Value *sum = plus(b, times(b, x, terms[0]), terms[1]);
    for (size_t i = 2; i < count; i++) {
        sum = plus(b, build_mul(b, sum, x), terms[i]);
    }
    return sum;
}

// tanh(x P(x^2)), with P fitted on [0, 4] to a relative error of 1e-7. Past that the result is 1.
static Value *error_function(Builder *b, Value *x) {
    static const double terms[] = {1.41851267e-7,  -5.66845655e-6, 8.76371939e-5, -6.19784253e-4,
                                   -1.91831342e-4, 0.102769056,    1.12837927};
    Value *square = build_min(b, build_mul(b, x, x), build_scalar_like(b, x, 16));
    return build_unary(b, SCALAR_TANH,
                       build_mul(b, x, polynomial(b, square, terms, COUNT_OF(terms))));
}

// exp(-x^2) t P(t) for t = 2 / (2 + |x|), with P fitted on [0, 10] to a relative error of 5e-8.
static Value *complementary_error(Builder *b, Value *x) {
    static const double terms[] = {-0.0590706951, 0.284582875,   -0.487215099,
                                   0.278083179,   -0.0266357619, 0.202690754,
                                   0.243102874,   0.282375419,   0.282086412};
    Value *two = build_scalar_like(b, x, 2);
    Value *t = build_div(b, two, build_add(b, build_unary(b, SCALAR_ABS, x), two));
    Value *bell = build_unary(b, SCALAR_EXP, times(b, build_mul(b, x, x), -1));
    Value *tail = build_mul(b, build_mul(b, polynomial(b, t, terms, COUNT_OF(terms)), t), bell);
    return build_select(b, build_less(b, x, build_scalar_like(b, x, 0)), build_sub(b, two, tail),
                        tail);
}

static bool is_number(const Value *value, double number) {
    double found;
    return value_is_splat(value, &found) && found == number;
}

// The op that alone uses the result, if it is this scalar op; else NULL.
static const Op *sole_user(const Op *op, ScalarOp code) {
    const Value *result = op->results;
    return value_has_one_use(result) && op_scalar(result->uses->op) == code ? result->uses->op
                                                                            : NULL;
}

// Whether the result, perhaps scaled, is only chosen where the operand is below 0, as in SELU.
static bool is_only_for_negatives(const Op *op) {
    const Op *scaling = sole_user(op, SCALAR_MUL), *last = scaling ? scaling : op;
    const Op *select = sole_user(last, SCALAR_SELECT);
    const Op *test = select ? op_operand(select, 0)->op : NULL;
    return test && op_operand(select, 1) == last->results &&
           (op_scalar(test) == SCALAR_LESS || op_is_named(test, "tfl.less")) &&
           op_operand(test, 0) == op_operand(op, 0) && is_number(op_operand(test, 1), 0);
}

static Value *elu(Builder *b, Value *x) {
    return lite_value(b, "tfl.elu", VALUES(x), NO_ATTRS, x->type);
}

// ELU is this for negative numbers; for the others it is -expm1(-x) exp(x).
static Value *exp_minus_one(Builder *b, const Op *op, Value *x) {
    if (is_only_for_negatives(op)) {
        return elu(b, x);
    }
    Value *below = elu(b, times(b, build_unary(b, SCALAR_ABS, x), -1));
    Value *above = times(b, build_mul(b, below, build_unary(b, SCALAR_EXP, x)), -1);
    return build_select(b, build_less(b, x, build_scalar_like(b, x, 0)), below, above);
}

// What 1 + tail rounds away is added back, except in Mish, where speed counts for more.
static Value *softplus(Builder *b, const Op *op, Value *x) {
    Value *tail = build_unary(b, SCALAR_EXP, times(b, build_unary(b, SCALAR_ABS, x), -1));
    Value *sum = plus(b, tail, 1), *log = build_unary(b, SCALAR_LOG, sum);
    if (!sole_user(op, SCALAR_TANH)) {
        log = build_add(b, log, build_sub(b, tail, plus(b, sum, -1)));
    }
    return build_add(b, build_max(b, x, build_scalar_like(b, x, 0)), log);
}

static Value *other_leg(Builder *b, Value *x) {
    return build_unary(b, SCALAR_SQRT, build_mul(b, plus(b, x, 1), plus(b, times(b, x, -1), 1)));
}

// NULL where there is no formula.
static Value *float_formula(Builder *b, const Op *op, Value *x) {
    switch (op_scalar(op)) {
    case SCALAR_EXPM1:
        return exp_minus_one(b, op, x);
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
        return complementary_error(b, x);
    case SCALAR_SWISH:
        return build_mul(b, x, build_unary(b, SCALAR_SIGMOID, x));
    case SCALAR_SOFTPLUS:
        return softplus(b, op, x);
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
    return dtype_is_integer(value_dtype(x)) ? integer_formula(b, op, x) : float_formula(b, op, x);
}

// ---- Activations ----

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

// select(0 < x, x, x * alpha) and select(x < 0, elu(x), x).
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
    const Op *below = lite_source(op_operand(op, 1), "tfl.elu");
    if (test && below && op_operand(below, 0) == x && beside_number(test, 0) == x &&
        op_operand(test, 0) == x) {
        return below->results;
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

// The shape to which the operands broadcast.
static Dims joint_dims(Builder *b, const Op *op) {
    Dims dims = NO_DIMS;
    for (int axis = -value_rank(op->results); axis < 0; axis++) {
        Size wanted = value_size(op->results, axis);
        Value *one = build_size(b, 1), *size = size_is_known(wanted) ? build_size(b, wanted) : NULL;
        for (int i = 0; !size_is_known(wanted) && i < op->operand_count; i++) {
            Value *x = op_operand(op, i);
            if (value_rank(x) >= -axis && value_size(x, axis) != 1) {
                Value *own = build_dim(b, x, axis);
                bool decides = !size || size_same(value_size(x, axis), wanted);
                size = decides ? own : build_select(b, build_equal(b, own, one), size, own);
            }
        }
        dims_push(&dims, size);
    }
    return dims;
}

// For a rank past the builtin's limit.
static Value *compute_flat(Builder *b, const Op *op) {
    Dims dims = joint_dims(b, op), flat = DIMS(build_dims_product(b, dims, 0, dims.rank));
    Value *operands[3];
    for (int i = 0; i < op->operand_count; i++) {
        Value *x = op_operand(op, i);
        operands[i] = shape_count(value_shape(x)) == 1
                          ? build_reshape(b, x, NO_DIMS)
                          : build_reshape(b, build_broadcast(b, x, dims), flat);
    }
    return build_reshape(b, build_like(b, op, (Values){operands, op->operand_count}).at[0], dims);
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
    if (!lite_takes_rank(builtins[code], value_rank(op->results))) {
        return compute_flat(b, op);
    }
    Values operands = op_operands(op, 0);
    if (code == SCALAR_ATAN2) { // it does not broadcast
        Dims dims = joint_dims(b, op);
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
