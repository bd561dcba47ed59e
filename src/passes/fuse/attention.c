// Finds a softmax between two products, with any scaling and masking of its scores, and makes it
// one `rn.attention`.
#include "ops/attention/attention.h"
#include "passes/dead.h"
#include "passes/fuse/epilogues.h"
#include "passes/pass.h"
#include "passes/regions.h"

#include <math.h>

// Real models have two or three ops between the product and the softmax.
enum { MAX_STEPS = 6 };
#define SMALL_SHIFT 1e-6

static Value *transposed_if(Builder *b, bool transpose, Value *x) {
    return transpose ? build_move_axis(b, x, -1, -2) : x;
}

// Softmax ignores what is added to all scores alike, unless that is large enough to round them.
static bool is_small_shift(const Value *value) {
    double shift;
    return value_is_splat(value, &shift) && fabs(shift) <= SMALL_SHIFT;
}

static bool is_unfused_dot(const Op *op) {
    return op_code(op) == OP_DOT && !op_has_epilogue(op);
}

// A transposition that keeps the matrices' two axes last moves onto the factors.
static bool transpose_scores(Builder *b, Ints order, Scores *scores) {
    int rank = order.count;
    if (scores->bias || value_rank(scores->q) != rank || value_rank(scores->k) != rank ||
        order.at[rank - 1] < rank - 2 || order.at[rank - 2] < rank - 2) {
        return false;
    }
    bool swaps = order.at[rank - 1] != rank - 1;
    order.at[rank - 2] = rank - 2;
    order.at[rank - 1] = rank - 1;
    Value *q = build_transpose(b, scores->q, order), *k = build_transpose(b, scores->k, order);
    *scores = (Scores){swaps ? k : q, swaps ? q : k, .scale = scores->scale};
    return true;
}

// Whether a bias or a mask might spread the score of one key over several.
static bool repeats_keys(const Scores *scores, const Value *other) {
    return value_rank(other) > 0 && value_size(other, -1) != 1 && value_size(scores->k, -2) == 1;
}

static bool apply_scalar(Builder *b, ScalarOp op, Value *other, Scores *scores) {
    double factor;
    if (op == SCALAR_ADD || op == SCALAR_SUB) {
        if (value_rank(other) == 0 && is_small_shift(other)) {
            return true;
        }
        if (repeats_keys(scores, other)) {
            return false;
        }
        other = op == SCALAR_SUB ? build_unary(b, SCALAR_NEG, other) : other;
        scores->bias = scores->bias ? build_add(b, scores->bias, other) : other;
        return true;
    }
    if (scores->bias || shape_count(value_shape(other)) != 1 ||
        value_rank(other) > value_rank(scores->q) || !value_is_splat(other, &factor)) {
        return false;
    }
    scores->scale *= op == SCALAR_MUL ? factor : 1 / factor;
    return isnormal((float)scores->scale);
}

// What it builds on the way to a failure is left dead.
static bool match_scores(Builder *b, const Value *value, int steps, Scores *scores) {
    const Op *op = value->op;
    if (!op || op->block != b->block || !value_has_one_use(value) || steps > MAX_STEPS) {
        return false;
    }
    if (is_unfused_dot(op) && is_small_shift(op_operand(op, 2))) {
        *scores = (Scores){transposed_if(b, op_bool(op, "transpose_x", false), op_operand(op, 0)),
                           transposed_if(b, !op_bool(op, "transpose_y", false), op_operand(op, 1)),
                           .scale = 1};
        return !value_constant(op_operand(op, 1));
    }
    if (op_code(op) == OP_TRANSPOSE) {
        return match_scores(b, op_operand(op, 0), steps + 1, scores) &&
               transpose_scores(b, op_ints(op, "permutation"), scores);
    }
    ScalarOp scalar = op_scalar(op);
    bool commutes = scalar == SCALAR_ADD || scalar == SCALAR_MUL;
    int sides = commutes ? 2 : scalar == SCALAR_SUB || scalar == SCALAR_DIV ? 1 : 0;
    for (int side = 0; side < sides; side++) {
        if (match_scores(b, op_operand(op, side), steps + 1, scores)) {
            return apply_scalar(b, scalar, op_operand(op, 1 - side), scores);
        }
    }
    return false;
}

static bool is_select(const Builder *b, const Op *op) {
    return op && op->block == b->block && op_scalar(op) == SCALAR_SELECT &&
           value_has_one_use(op_result(op, 0));
}

static bool is_number(const Value *value, double *number) {
    return value_rank(value) == 0 && value_is_splat(value, number);
}

// The same, with perhaps a select between them and a number as the last step.
static bool match_masked_scores(Builder *b, const Value *value, Scores *scores) {
    double fill = 0;
    int side = 0; // the select's operand that holds the scores
    if (is_select(b, value->op)) {
        side = is_number(op_operand(value->op, 2), &fill)   ? 1
               : is_number(op_operand(value->op, 1), &fill) ? 2
                                                            : 0;
    }
    if (side == 0) {
        return match_scores(b, value, 0, scores);
    }
    Value *mask = op_operand(value->op, 0);
    if (!match_scores(b, op_operand(value->op, side), 0, scores) || repeats_keys(scores, mask)) {
        return false;
    }
    scores->mask = side == 1 ? mask : build_unary(b, SCALAR_NOT, mask);
    scores->fill = fill;
    return true;
}

static void fuse_softmax(Op *softmax) {
    Value *weights = op_result(softmax, 0);
    if (value_dtype(weights) != DT_F32 || op_bool(softmax, "log", false) ||
        !value_has_one_use(weights)) {
        return;
    }
    // Keras masks the weights again, so that a query without keys gets zeros.
    Builder b = builder_before(softmax);
    Op *zeroing = weights->uses->op;
    double bias;
    bool zeroes = is_select(&b, zeroing) && is_number(op_operand(zeroing, 2), &bias) && bias == 0;
    weights = zeroes ? op_result(zeroing, 0) : weights;
    Op *product = weights->uses->op;
    if (product->block != softmax->block || !is_unfused_dot(product) ||
        !value_is_splat(op_operand(product, 2), &bias) || bias != 0) {
        return;
    }
    // The weights are the left factor as they are, or the right one transposed.
    bool on_right = use_index(weights->uses) == 1;
    bool transposed[2] = {op_bool(product, "transpose_x", false),
                          op_bool(product, "transpose_y", false)};
    b = builder_before(product);
    Scores scores;
    if (transposed[on_right] != on_right ||
        !match_masked_scores(&b, op_operand(softmax, 0), &scores) ||
        (zeroes && op_operand(zeroing, 0) != scores.mask)) {
        return;
    }
    scores.zeroes = zeroes;
    Value *v = transposed_if(&b, transposed[!on_right] != on_right, op_operand(product, !on_right));
    Value *result = transposed_if(&b, on_right, build_attention(&b, &scores, v));
    result->type = op_result(product, 0)->type; // with the symbols that later ops know
    op_replace(product, VALUES(result));
}

static bool is_softmax(const Op *op) {
    return op_code(op) == OP_SOFTMAX;
}

static Status fuse_attention(PassContext *context, Op *function) {
    OpList softmaxes = ops_find(context->scratch, function, is_softmax);
    for (size_t i = 0; i < softmaxes.count; i++) {
        fuse_softmax(softmaxes.at[i]);
    }
    if (softmaxes.count > 0) {
        remove_dead_ops(op_body(function, 0));
    }
    return OK;
}

const Pass fuse_attention_pass = {"fuse-attention", "join a softmax with the products around it",
                                  .on_function = fuse_attention};
