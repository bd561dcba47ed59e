// Merges float32 products of one input by constant weights, such as attention's three projections
// or a cell's gates, into one product whose columns are then sliced. The input is read, padded or
// transformed once, and threads meet once.
#include "ops/product/steps.h"
#include "ops/product/sums.h"
#include "passes/dead.h"
#include "passes/fuse/epilogues.h"
#include "passes/pass.h"

enum {
    MAX_SIBLINGS = 8,
    MAX_USES_SEEN = 32, // so that a value with very many readers costs no more than they do
    // A merged weight is held twice while it is packed.
    MAX_MERGED_ELEMENTS = 1 << 21,
};

// Whether the result is better left alone: to be written into a concatenation, to take an epilogue,
// or to stay in cache for a convolution. Gates that are multiplied together make one map instead.
static bool is_better_alone(const Value *result) {
    while (value_has_one_use(result) && op_code(result->uses->op) == OP_RESHAPE) {
        result = op_result(result->uses->op, 0);
    }
    if (!value_has_one_use(result)) {
        return false;
    }
    const Op *user = result->uses->op;
    ScalarOp scalar = op_scalar(user);
    if (scalar == SCALAR_NONE || scalar == SCALAR_MUL) {
        return op_code(user) == OP_CONCAT || op_code(user) == OP_CONV;
    }
    const Value *next = op_result(user, 0);
    return scalar_arity(scalar) > 1 || !value_has_one_use(next) ||
           op_scalar(next->uses->op) != SCALAR_MUL;
}

static bool can_merge(const Op *op) {
    bool is_dot = op_code(op) == OP_DOT;
    if ((!is_dot && op_code(op) != OP_CONV) || op_has_epilogue(op) ||
        op_int(op, "groups", 1) != 1) {
        return false;
    }
    const Constant *weights = product_constant_weights(op);
    return weights && (!is_dot || weights->type->shape.rank == 2) &&
           value_constant(op_operand(op, PRODUCT_BIAS)) && !is_better_alone(op_result(op, 0));
}

static int column_axis(const Op *op) {
    return op_bool(op, "transpose_y", false) ? 0 : value_rank(op_operand(op, PRODUCT_WEIGHTS)) - 1;
}

static bool are_siblings(const Op *a, const Op *b) {
    if (op_code(a) != op_code(b) || a->block != b->block || !can_merge(b) ||
        !attrs_equal(a->attrs, b->attrs)) {
        return false;
    }
    Shape shape = *value_shape(op_operand(a, PRODUCT_WEIGHTS));
    const Shape *other = value_shape(op_operand(b, PRODUCT_WEIGHTS));
    shape.dims[column_axis(a)] = other->dims[column_axis(a)];
    return shape_equal(&shape, other);
}

// A constant that stands later in the block, again before the builder's place.
static Value *constant_here(Builder *b, const Op *op, int operand) {
    return build_constant(b, value_constant(op_operand(op, operand)));
}

// The first sibling is the earliest.
static void merge(Op *const *siblings, size_t count) {
    Builder b = builder_before(siblings[0]);
    Value *weights[MAX_SIBLINGS];
    Value *biases[MAX_SIBLINGS];
    Value *widths[MAX_SIBLINGS];
    for (size_t i = 0; i < count; i++) {
        widths[i] = build_size(&b, value_size(op_result(siblings[i], 0), -1));
        weights[i] = constant_here(&b, siblings[i], PRODUCT_WEIGHTS);
        biases[i] =
            build_broadcast(&b, constant_here(&b, siblings[i], PRODUCT_BIAS), DIMS(widths[i]));
    }
    Value *all_weights = build_concat(&b, (Values){weights, count}, column_axis(siblings[0]));
    Value *all_biases = build_concat(&b, (Values){biases, count}, 0);
    Value *all = build_like(&b, siblings[0],
                            VALUES(op_operand(siblings[0], PRODUCT_X), all_weights, all_biases))
                     .at[0];
    all->op->mark = all->op;
    Value *start = build_size(&b, 0);
    for (size_t i = 0; i < count; i++) {
        value_replace(op_result(siblings[i], 0), build_slice_axis(&b, all, -1, start, widths[i]));
        start = build_add(&b, start, widths[i]);
    }
}

static void merge_with_later(Op *first) {
    Op *siblings[MAX_SIBLINGS] = {first};
    size_t count = 1;
    int seen = 0;
    int64_t elements = constant_count(product_constant_weights(first));
    FOR_EACH_USE (use, op_operand(first, PRODUCT_X)) {
        Op *op = use->op;
        if (count == MAX_SIBLINGS || ++seen > MAX_USES_SEEN) {
            break;
        }
        if (op != first && use_index(use) == PRODUCT_X && are_siblings(first, op) && !op->mark &&
            (elements += constant_count(product_constant_weights(op))) <= MAX_MERGED_ELEMENTS) {
            siblings[count++] = op;
        }
    }
    if (count > 1) {
        merge(siblings, count);
    }
    for (size_t i = 0; i < count; i++) {
        siblings[i]->mark = first;
    }
}

static Status unmark(Op *op, void *context) {
    (void)context;
    op->mark = NULL;
    return OK;
}

// A product is marked once it has been passed or merged.
static Status visit(Op *op, void *context) {
    (void)context;
    if (!op->mark && can_merge(op)) {
        merge_with_later(op);
    }
    return OK;
}

static Status merge_siblings(PassContext *context, Op *function) {
    (void)context;
    TRY(op_walk(function, unmark, NULL));
    TRY(op_walk(function, visit, NULL));
    remove_dead_ops(op_body(function, 0));
    return OK;
}

const Pass merge_siblings_pass = {"merge-siblings", "merge float32 products that share their input",
                                  .on_function = merge_siblings};
