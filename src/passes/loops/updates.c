// Keeps a trip that changes a part of a large value from taking time for all of it.
#include "passes/loops/loops.h"

// Bounds on the searches for sparse terms, which keep the pass linear.
enum { MAX_TERMS = 32, MAX_TERM_DEPTH = 32, MAX_SEARCHED_OPS = 2000 };

static bool is_zeros(const Value *value) {
    double number;
    const Op *broadcast = value_op(value, OP_BROADCAST);
    return value_is_splat(broadcast ? op_operand(broadcast, 0) : value, &number) && number == 0;
}

// The zeros that a term is, apart from at most one block; else NULL.
static Value *zeros_under(Value *term) {
    Value *under = value_op(term, OP_UPDATE_SLICE) ? op_operand(term->op, 0) : term;
    return is_zeros(under) ? under : NULL;
}

// As the gradient of a gather is: zeros, with some rows added.
static bool is_segment_sum(const Value *term) {
    return value_op(term, OP_SEGMENT_REDUCE) && op_reduction(term->op) == REDUCE_SUM &&
           dtype_is_float(value_dtype(term)) && value_rank(op_operand(term->op, 1)) == 1;
}

static bool is_sum(const Value *value) {
    return value->op && op_scalar(value->op) == SCALAR_ADD && value->op->operand_count == 2;
}

// Whether the op that makes a value may change to suit its user.
static bool is_private(const Value *value) {
    return value_has_one_use(value) && value->op && value->op->block == value->uses->op->block;
}

// Whether a term is zeros with a block set, as the gradient of x[i] is, or a sum or a choice that
// has such a term. With `or_blank`, plain zeros count too.
static bool is_sparse(Value *term, bool or_blank, int depth) {
    if (zeros_under(term)) {
        return or_blank || value_op(term, OP_UPDATE_SLICE);
    }
    if (depth >= MAX_TERM_DEPTH || !is_private(term)) {
        return false;
    }
    const Op *op = term->op;
    bool any = is_segment_sum(term);
    for (int i = 0; is_sum(term) && i < 2; i++) {
        any |= is_sparse(op_operand(op, i), or_blank, depth + 1);
    }
    for (int i = 0; op_code(op) == OP_CASE && i < op->region_count; i++) {
        any |= is_sparse(op_operand(op_body(op, i)->last, term->index), or_blank, depth + 1);
    }
    return any;
}

// For a value that some op later in the block can use.
static bool is_ready_before(const Value *value, const Op *op) {
    if (!value->op || value->op->block != op->block) {
        return true;
    }
    for (int searched = 0; op && searched < MAX_SEARCHED_OPS; searched++) {
        op = op->previous;
        if (op == value->op) {
            return true;
        }
    }
    return false;
}

// Negative ids are dropped, so they add zeros to row 0, which must exist.
static Value *add_segments(Builder *b, Value *total, const Op *segments) {
    Value *rows = op_operand(segments, 0);
    Value *ids = op_operand(segments, 1);
    Value *zero = build_zero(b, value_dtype(ids));
    Value *is_dropped = build_less(b, ids, zero);
    while (value_rank(is_dropped) < value_rank(rows)) {
        is_dropped = build_expand(b, is_dropped, 1);
    }
    rows = build_select(b, is_dropped, build_zero(b, value_dtype(rows)), rows);
    return build_scatter(b, REDUCE_SUM, total, build_expand(b, build_max(b, ids, zero), 1), rows);
}

// For a term of the total's shape.
static Value *add_block(Builder *b, Value *total, const Value *term) {
    if (is_segment_sum(term)) {
        return add_segments(b, total, term->op);
    }
    const Op *update = value_op(term, OP_UPDATE_SLICE);
    if (!update) {
        return total;
    }
    Value *block = op_operand(update, 1);
    Dims starts = build_unpack_dims(b, op_operand(update, 2));
    Value *old = build_slice(b, total, starts, build_dims(b, block), (Ints){0});
    return build_update_slice(b, total, build_add(b, old, block), starts);
}

// The same ops again, so that a branch can make the term for itself.
static Value *rebuild_term(Builder *b, const Op *op) {
    Value **operands = (Value **)op_operands(op, 0).at;
    if (op_code(op) == OP_UPDATE_SLICE) {
        operands[0] = rebuild_term(b, operands[0]->op);
    }
    return build_like(b, op, (Values){operands, (size_t)op->operand_count}).at[0];
}

// The term, whose sizes are `dims`, is made only if those turn out not to be the total's.
static Value *add_block_if_it_fits(Builder *b, Value *total, Value *term, Dims dims) {
    Value *fits = build_less(b, build_size(b, 0), dims.at[0]);
    for (int axis = 0; axis < dims.rank; axis++) {
        fits = build_and(b, fits, build_equal(b, dims.at[axis], build_dim(b, total, axis)));
    }
    Op *choice = build_control(b, OP_CASE, VALUES(build_cast(b, fits, DT_I32)), NO_ATTRS, 2, 1);
    Builder whole = builder_at_end(op_body(choice, 0), b->location);
    Value *dense = rebuild_term(&whole, term->op);
    build_yield(&whole, VALUES(build_add(&whole, total, dense)));
    Builder part = builder_at_end(op_body(choice, 1), b->location);
    build_yield(&part, VALUES(add_block(&part, total, term)));
    return build_finish(choice).at[0];
}

typedef struct Terms {
    Value *at[MAX_TERMS];
    int count;
} Terms;

// Adds the terms of a sum of sums, but keeps room for `reserved` more.
static void collect_terms(Terms *terms, Value *value, int reserved) {
    if (is_sum(value) && is_private(value) && terms->count + reserved + 2 <= MAX_TERMS) {
        collect_terms(terms, op_operand(value->op, 0), reserved + 1);
        collect_terms(terms, op_operand(value->op, 1), reserved);
    } else {
        terms->at[terms->count++] = value;
    }
}

// Branches take the total in, so they go first, and in their order.
static Value *take_next_term(Terms *terms) {
    int next = 0;
    for (int i = 1; i < terms->count; i++) {
        const Op *earliest = value_op(terms->at[next], OP_CASE);
        if (value_op(terms->at[i], OP_CASE) &&
            (!earliest || is_ready_before(terms->at[i], earliest))) {
            next = i;
        }
    }
    Value *term = terms->at[next];
    terms->at[next] = terms->at[--terms->count];
    return term;
}

static Value *add_terms(Builder *b, Value *total, Terms *terms, int depth);

// `total` is ready before the branches, or is another of their results.
static Value *add_in_branches(Value *total, const Value *term, int depth) {
    Op *choice = term->op;
    for (int i = 0; i < choice->region_count; i++) {
        Op *yield = op_body(choice, i)->last;
        Builder inner = builder_before(yield);
        Terms terms = {0};
        collect_terms(&terms, op_operand(yield, term->index), 0);
        Value *start = total->op == choice ? op_operand(yield, total->index) : total;
        op_set_operand(yield, term->index, add_terms(&inner, start, &terms, depth + 1));
    }
    return build_finish(choice).at[term->index];
}

static Value *add_term(Builder *b, Value *total, Value *term, int depth) {
    const Value *zeros = zeros_under(term);
    bool has_rows =
        is_segment_sum(term) && size_is_known(value_size(term, 0)) && value_size(term, 0) > 0;
    if ((zeros || has_rows) && type_equal(total->type, term->type)) {
        return add_block(b, total, term);
    }
    bool may_fit = value_rank(term) == value_rank(total) && !shape_is_static(value_shape(term));
    if (may_fit && zeros && value_op(zeros, OP_BROADCAST)) {
        // TensorFlow 1 takes the shape of the zeros from a stack.
        Dims dims = NO_DIMS;
        for (int axis = 0; axis < value_rank(term); axis++) {
            dims_push(&dims, op_operand(zeros->op, 1 + axis));
        }
        return add_block_if_it_fits(b, total, term, dims);
    }
    if (may_fit && is_segment_sum(term)) {
        Dims dims = build_dims(b, op_operand(term->op, 0));
        dims.at[0] = op_operand(term->op, 2);
        return add_block_if_it_fits(b, total, term, dims);
    }
    if (value_op(term, OP_CASE) && is_sparse(term, true, depth) &&
        (total->op == term->op || is_ready_before(total, term->op))) {
        return add_in_branches(total, term, depth);
    }
    return build_add(b, total, term);
}

static Value *add_terms(Builder *b, Value *total, Terms *terms, int depth) {
    while (terms->count > 0) {
        total = add_term(b, total, take_next_term(terms), depth);
    }
    return total;
}

// A sum of something that the loop carries and of sparse terms changes only their blocks.
static void add_to_blocks(Value *sum) {
    bool is_part =
        is_private(sum) && sum->uses->op->result_count == 1 && is_sum(sum->uses->op->results);
    Value *x = op_operand(sum->op, 0);
    Value *y = op_operand(sum->op, 1);
    if (is_part || !(is_sparse(x, false, 0) || is_sparse(y, false, 0))) {
        return;
    }
    Terms terms = {0};
    collect_terms(&terms, x, 1);
    collect_terms(&terms, y, 0);
    int first = -1;
    for (int i = 0; i < terms.count; i++) {
        if (!terms.at[i]->op || (first < 0 && !is_sparse(terms.at[i], true, 0))) {
            first = i;
        }
    }
    if (first >= 0) {
        Value *total = terms.at[first];
        terms.at[first] = terms.at[--terms.count];
        Builder b = builder_before(sum->op);
        op_replace(sum->op, VALUES(add_terms(&b, total, &terms, 0)));
    }
}

// An update is made in place only after the last read of the old value, or each trip copies it all.
static void sink_updates(Block *body) {
    FOR_EACH_OP_REVERSED (op, body) {
        bool updates = op_code(op) == OP_UPDATE_SLICE || op_code(op) == OP_SCATTER;
        if (updates && value_has_one_use(op_result(op, 0)) &&
            op_result(op, 0)->uses->op->block == body) {
            op_insert(op, body, op_result(op, 0)->uses->op);
        }
    }
}

void update_in_place(Block *body) {
    FOR_EACH_OP (op, body) {
        if (op->result_count == 1 && is_sum(op->results)) {
            add_to_blocks(op->results);
        }
    }
    sink_updates(body);
}
