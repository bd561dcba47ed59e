// Moves the elementwise ops that follow a float32 product into its epilogue, and back.
#include "passes/fuse/epilogues.h"

#include "base/checked.h"
#include "ops/product/steps.h"
#include "ops/product/sums.h"
#include "passes/pass.h"
#include "passes/regions.h"
#include "passes/simplify/weights.h"

#include <math.h>

// A product, and what it has taken in so far.
typedef struct Chain {
    Op *product;
    Value *bias, *residual, *slopes; // may be NULL
    Epilogue epilogue;
    Value *end;                // what the product now computes, but for a reshape
    ARRAY(Op *) taken, unused; // those on the way to the end, and beside it
} Chain;

static Activation activation_of(ScalarOp op) {
    for (size_t i = 0; i < COUNT_OF(activation_scalars); i++) {
        if (activation_scalars[i] == op) {
            return (Activation)i;
        }
    }
    return ACTIVATION_NONE;
}

static bool is_float_product(const Op *op) {
    OpCode code = op_code(op);
    return (code == OP_DOT || code == OP_CONV || code == OP_CONV_TRANSPOSE) &&
           value_dtype(op_result(op, 0)) == DT_F32;
}

bool op_has_epilogue(const Op *op) {
    if (!is_float_product(op)) {
        return false;
    }
    Epilogue epilogue = op_epilogue(op);
    return epilogue.clamps || epilogue.activation || op_has_residual(op);
}

// ---- Out of the epilogue ----

static Value *row_of(Builder *b, Value *matrix, int row) {
    return build_gather(b, matrix, build_size(b, row), 0, 0);
}

static Value *plain_product(Builder *b, const Op *product, Value *bias) {
    ValueMap unchanged = {.arena = b->arena};
    Op *plain = op_clone(product, &unchanged);
    static const char *const attrs[] = {"low", "high", "activation", "slope"};
    for (size_t i = 0; i < COUNT_OF(attrs); i++) {
        op_set_attr(plain, attrs[i], NULL);
    }
    op_set_operand(plain, PRODUCT_BIAS, bias);
    if (op_has_residual(plain)) {
        op_set_operands(plain, (Values){op_operands(plain, 0).at, PRODUCT_RESIDUAL});
    }
    op_insert(plain, b->block, b->before);
    return plain->results;
}

Value *decompose_epilogue(Builder *b, const Op *product) {
    Epilogue epilogue = op_epilogue(product);
    bool has_slopes = epilogue.activation == ACTIVATION_PRELU;
    Value *bias = op_operand(product, PRODUCT_BIAS);
    Value *x = plain_product(b, product, has_slopes ? row_of(b, bias, 0) : bias);
    x = op_has_residual(product) ? build_add(b, x, op_operand(product, PRODUCT_RESIDUAL)) : x;
    x = epilogue.low > -INFINITY ? build_max(b, x, build_scalar_like(b, x, epilogue.low)) : x;
    x = epilogue.high < INFINITY ? build_min(b, x, build_scalar_like(b, x, epilogue.high)) : x;
    if (has_slopes || epilogue.activation == ACTIVATION_LEAKY) {
        Value *slope = has_slopes ? row_of(b, bias, 1) : build_scalar_like(b, x, epilogue.slope);
        return build_select(b, build_less(b, x, build_zero(b, DT_F32)), build_mul(b, x, slope), x);
    }
    return epilogue.activation ? build_unary(b, activation_scalars[epilogue.activation], x) : x;
}

// ---- Into the epilogue ----

static Value *other_operand(const Op *op, const Value *value) {
    return op_operand(op, op_operand(op, 0) == value);
}

static bool takes_residual(const Op *product) {
    return op_code(product) == OP_DOT ||
           (op_code(product) == OP_CONV &&
            !conv_is_depthwise(product, value_shape(op_operand(product, PRODUCT_WEIGHTS))));
}

static bool take_addend(Chain *chain, Value *addend) {
    const Value *product = op_result(chain->product, 0);
    const Value *end = chain->end;
    if (chain->epilogue.clamps || value_rank(end) == 0) {
        return false;
    }
    if (!chain->bias && value_rank(addend) == 1 && value_constant(addend) &&
        size_same(value_size(addend, 0), value_size(product, -1)) &&
        size_same(value_size(end, -1), value_size(product, -1))) {
        chain->bias = addend;
        return true;
    }
    // Past a reshape, the residual must be reshaped back without asking the product for its sizes.
    int free_sizes = 0;
    for (int axis = 0; axis < value_rank(product); axis++) {
        free_sizes += value_size(product, axis) <= 0;
    }
    if (!chain->residual && takes_residual(chain->product) && same_shape(addend, end) &&
        (free_sizes <= 1 || same_shape(product, end))) {
        chain->residual = addend;
        return true;
    }
    return false;
}

static bool take_bound(Chain *chain, ScalarOp op, const Value *operand) {
    Epilogue *epilogue = &chain->epilogue;
    double bound;
    if (!value_is_splat(operand, &bound) || !(bound >= epilogue->low && bound <= epilogue->high)) {
        return false;
    }
    *(op == SCALAR_MAX ? &epilogue->low : &epilogue->high) = (float)bound;
    epilogue->clamps = true;
    return true;
}

// Takes the one op that uses the chain's end, if the epilogue can still do what it does.
static bool take_user(Chain *chain, Op *user) {
    if (op_code(user) == OP_RESHAPE) {
        return true;
    }
    ScalarOp scalar = op_scalar(user);
    if (scalar == SCALAR_NONE || !same_shape(op_result(user, 0), chain->end)) {
        return false;
    }
    if (scalar == SCALAR_ADD) {
        return take_addend(chain, other_operand(user, chain->end));
    }
    if (scalar == SCALAR_MAX || scalar == SCALAR_MIN) {
        return take_bound(chain, scalar, other_operand(user, chain->end));
    }
    chain->epilogue.activation = activation_of(scalar);
    return chain->epilogue.activation != ACTIVATION_NONE;
}

// Whether `select` gives x where that is above zero, and its other operand where it is below.
static bool keeps_positives(const Op *select, const Op *test, const Value *x) {
    if (!test || op_operand(select, 0) != op_result(test, 0) ||
        !value_has_one_use(op_result(test, 0))) {
        return false;
    }
    bool asks_below = op_operand(test, 0) == x;
    double bound;
    return value_is_splat(op_operand(test, asks_below), &bound) && bound == 0 &&
           op_operand(select, asks_below ? 2 : 1) == x;
}

static bool has_column_slopes(const Chain *chain, const Value *slopes) {
    Size columns = value_size(op_result(chain->product, 0), -1);
    return value_constant(slopes) && value_rank(slopes) > 0 && columns > 0 &&
           value_size(chain->end, -1) == columns && value_size(slopes, -1) == columns &&
           is_per_channel(slopes, chain->end) && is_moderate(slopes);
}

// Takes select(0 < x, x, x * slope), or max(x, x * slope) where that is the same, as the last step.
static void take_leaky(Arena *scratch, Chain *chain) {
    Value *x = chain->end;
    Op *users[SCALAR_COUNT] = {0};
    int count = 0;
    FOR_EACH_USE (use, x) {
        if (++count > 3 || use->op->block != chain->product->block) {
            return;
        }
        users[op_scalar(use->op)] = use->op;
    }
    Op *times = users[SCALAR_MUL];
    Op *test = users[SCALAR_LESS];
    Op *last = users[count == 2 ? SCALAR_MAX : SCALAR_SELECT];
    if (!times || !last || !value_has_one_use(op_result(times, 0)) ||
        op_result(times, 0)->uses->op != last || !same_shape(op_result(last, 0), x)) {
        return;
    }
    Value *slopes = other_operand(times, x);
    double slope = NAN;
    bool is_uniform = value_is_splat(slopes, &slope) && isfinite(slope);
    if (count == 2 ? !is_uniform || slope <= 0 || slope > 1
                   : !keeps_positives(last, test, x) ||
                         !(is_uniform || has_column_slopes(chain, slopes))) {
        return;
    }
    chain->epilogue.activation = is_uniform ? ACTIVATION_LEAKY : ACTIVATION_PRELU;
    chain->epilogue.slope = (float)slope;
    chain->slopes = is_uniform ? NULL : slopes;
    ARRAY_PUSH(scratch, chain->taken, last);
    ARRAY_PUSH(scratch, chain->unused, times);
    if (count == 3) {
        ARRAY_PUSH(scratch, chain->unused, test);
    }
    chain->end = op_result(last, 0);
}

static void rewrite(const Chain *chain) {
    Op *product = chain->product;
    Value *result = op_result(product, 0);
    Op *last = chain->end->op;
    Builder b = builder_before(last);
    if (chain->bias) {
        op_set_operand(product, PRODUCT_BIAS,
                       build_add(&b, op_operand(product, PRODUCT_BIAS), chain->bias));
    }
    if (chain->slopes) {
        Dims row = DIMS(build_size(&b, value_size(result, -1)));
        Value *bias = build_broadcast(&b, op_operand(product, PRODUCT_BIAS), row);
        op_set_operand(product, PRODUCT_BIAS,
                       build_stack(&b, VALUES(bias, build_reshape(&b, chain->slopes, row)), 0));
    }
    if (chain->residual) {
        Value *residual = chain->residual;
        if (!same_shape(residual, result)) {
            Dims dims = NO_DIMS;
            for (int axis = 0; axis < value_rank(result); axis++) {
                dims_push(&dims, build_size(&b, int_max(value_size(result, axis), -1)));
            }
            residual = build_reshape(&b, residual, dims);
        }
        op_set_operands(product,
                        VALUES(op_operand(product, PRODUCT_X), op_operand(product, PRODUCT_WEIGHTS),
                               op_operand(product, PRODUCT_BIAS), residual));
    }
    const Epilogue *epilogue = &chain->epilogue;
    op_set_attr(product, "low",
                epilogue->low > -INFINITY ? attr_float(b.arena, epilogue->low) : NULL);
    op_set_attr(product, "high",
                epilogue->high < INFINITY ? attr_float(b.arena, epilogue->high) : NULL);
    op_set_attr(product, "activation",
                epilogue->activation ? attr_text(b.arena, activation_names[epilogue->activation])
                                     : NULL);
    op_set_attr(product, "slope",
                epilogue->activation == ACTIVATION_LEAKY ? attr_float(b.arena, epilogue->slope)
                                                         : NULL);
    // The product and the reshapes move down to where the new operands are ready.
    op_insert(product, last->block, last);
    for (size_t i = 0; i < chain->taken.count; i++) {
        Op *op = chain->taken.at[i];
        if (op_code(op) == OP_RESHAPE) {
            op_insert(op, last->block, last);
            result = op_result(op, 0);
        } else {
            op_replace(op, VALUES(result));
        }
    }
    for (size_t i = 0; i < chain->unused.count; i++) {
        op_erase(chain->unused.at[i]);
    }
}

static void fuse_product(Arena *scratch, Op *product) {
    Chain chain = {product, .epilogue = op_epilogue(product), .end = op_result(product, 0)};
    if (op_has_epilogue(product)) {
        return;
    }
    while (!chain.epilogue.activation && value_has_one_use(chain.end)) {
        Op *user = chain.end->uses->op;
        if (user->block != product->block || !take_user(&chain, user)) {
            break;
        }
        ARRAY_PUSH(scratch, chain.taken, user);
        chain.end = op_result(user, 0);
    }
    if (!chain.epilogue.activation) {
        take_leaky(scratch, &chain);
    }
    while (value_op(chain.end, OP_RESHAPE)) {
        chain.end = op_operand(chain.taken.at[--chain.taken.count], 0);
    }
    if (chain.taken.count > 0) {
        rewrite(&chain);
    }
}

static Status fuse_epilogues(PassContext *context, Op *function) {
    OpList products = ops_find(context->scratch, function, is_float_product);
    // Backwards: where two products are added, the later one takes the sum and neither moves far.
    for (size_t i = products.count; i-- > 0;) {
        fuse_product(context->scratch, products.at[i]);
    }
    return OK;
}

const Pass fuse_epilogues_pass = {
    "fuse-epilogues", "move biases, residuals, clamps and activations into float32 products",
    .on_function = fuse_epilogues};
