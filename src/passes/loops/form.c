// The `form-scans` pass: a `while` whose trips can be counted beforehand becomes a `scan`.
#include "passes/loops/loops.h"
#include "passes/lower/lower.h"

enum { MAX_TEST_DEPTH = 8 };

// What each trip adds to a carried integer scalar; 0 where it is no such counter.
static int64_t counter_step(const Op *loop, int index) {
    const Block *body = op_body(loop, 1);
    const Value *counter = body->arguments.at[index];
    const Op *next = op_operand(body->last, index)->op;
    DType dtype = value_dtype(counter);
    ScalarOp scalar = next ? op_scalar(next) : SCALAR_NONE;
    if ((dtype != DT_I32 && dtype != DT_I64) || value_rank(counter) != 0 ||
        (scalar != SCALAR_ADD && scalar != SCALAR_SUB)) {
        return 0;
    }
    int side = scalar == SCALAR_ADD && op_operand(next, 1) == counter;
    Ints step;
    if (op_operand(next, side) != counter || !value_known_ints(op_operand(next, !side), &step) ||
        step.at[0] < -INT32_MAX || step.at[0] > INT32_MAX) {
        return 0;
    }
    return scalar == SCALAR_ADD ? step.at[0] : -step.at[0];
}

// Near enough to 0 that differences do not overflow, and far enough that no loop gets there.
static Value *build_bounded(Builder *b, Value *x) {
    Value *size = build_cast(b, x, DT_I64);
    bool is_dimension = x->facts && size_is_nonnegative(b->module->symbols, x->facts[0]) &&
                        !size_is_known(x->facts[0]);
    if (value_dtype(x) == DT_I32 || is_dimension) {
        return size;
    }
    return build_max(b, build_min(b, size, build_size(b, INT64_MAX / 4)),
                     build_size(b, -INT64_MAX / 4));
}

// The trips for which `low < high` (or `<=`) holds, where one side counts and the other is fixed.
static Value *count_comparison(Builder *b, const Op *loop, const Op *comparison) {
    int side = value_is_outside(op_operand(comparison, 0), loop);
    const Value *counter = op_operand(comparison, side);
    Value *bound = op_operand(comparison, !side);
    if (counter->op || counter->block != op_body(loop, 0) || !value_is_outside(bound, loop)) {
        return NULL;
    }
    int64_t step = counter_step(loop, counter->index) * (side ? -1 : 1);
    if (step <= 0) {
        return NULL;
    }
    Value *start = build_bounded(b, op_operand(loop, counter->index));
    Value *end = build_bounded(b, bound);
    Value *span = side ? build_sub(b, start, end) : build_sub(b, end, start);
    int64_t slack = step - (op_scalar(comparison) == SCALAR_LESS);
    span = slack ? build_add(b, span, build_size(b, slack)) : span;
    return step == 1 ? span : build_floor_div(b, span, build_size(b, step));
}

// The trips that a condition allows, which may be negative; NULL where it cannot be counted.
static Value *count_trips(Builder *b, const Op *loop, const Value *test, int depth) {
    ScalarOp scalar = test->op && !value_is_outside(test, loop) ? op_scalar(test->op) : SCALAR_NONE;
    if (scalar == SCALAR_LESS || scalar == SCALAR_LESS_EQUAL) {
        return count_comparison(b, loop, test->op);
    }
    if (scalar != SCALAR_AND || depth == MAX_TEST_DEPTH) {
        return NULL;
    }
    int side = value_is_outside(op_operand(test->op, 0), loop);
    Value *trips = count_trips(b, loop, op_operand(test->op, side), depth + 1);
    Value *other = op_operand(test->op, !side);
    if (trips && value_is_outside(other, loop)) {
        return build_mul(b, trips, build_cast(b, other, DT_I64));
    }
    Value *more = trips ? count_trips(b, loop, other, depth + 1) : NULL;
    return more ? build_min(b, trips, more) : NULL;
}

static bool has_pure_condition(const Op *loop) {
    FOR_EACH_OP (op, op_body(loop, 0)) {
        if (op_effects(op) & (OP_WRITES_STATE | OP_CHECKS)) {
            return false;
        }
    }
    return true;
}

static Value *build_counter(Builder *b, Value *start, int64_t step, Value *trips) {
    Value *distance = step == 1 ? trips : build_mul(b, trips, build_size(b, step));
    Value *counter = build_cast(b, distance, value_dtype(start));
    double first;
    return value_is_splat(start, &first) && first == 0 ? counter : build_add(b, start, counter);
}

static Op *replace_by_scan(Builder *b, Op *loop, Value *count) {
    int carried = loop->operand_count;
    Op *scan = build_control(b, OP_SCAN, op_operands(loop, 0),
                             ATTRS({"carried", attr_int(b->arena, carried)}), 1, carried);
    op_add_operands(scan, VALUES(count));
    Block *old_body = op_body(loop, 1);
    Builder inner = builder_at_end(op_body(scan, 0), loop->location);
    Value *index = block_add_argument(inner.block, count->type);
    int64_t *steps = NEW_ARRAY(b->arena, int64_t, carried);
    for (int i = 0; i < carried; i++) {
        steps[i] = counter_step(loop, i);
    }
    for (int i = 0; i < carried; i++) {
        Value *argument = block_add_argument(inner.block, old_body->arguments.at[i]->type);
        if (steps[i]) {
            argument = build_counter(&inner, op_operand(loop, i), steps[i], index);
            value_replace(op_result(loop, i),
                          build_counter(b, op_operand(loop, i), steps[i], count));
        }
        value_replace(old_body->arguments.at[i], argument);
    }
    FOR_EACH_OP (op, old_body) {
        op_insert(op, inner.block, NULL);
    }
    op_replace(loop, build_finish(scan));
    return scan;
}

static Status form_scan(Op *op, void *context) {
    (void)context;
    if (!op_is_loop(op)) {
        return OK;
    }
    hoist_invariants(op);
    if (op_code(op) == OP_WHILE && has_pure_condition(op)) {
        Builder b = builder_before(op);
        Value *trips = count_trips(&b, op, op_operand(op_body(op, 0)->last, 0), 0);
        if (trips) {
            op = replace_by_scan(&b, op, build_max(&b, trips, build_size(&b, 0)));
            hoist_invariants(op);
        }
    }
    if (op_code(op) == OP_SCAN) {
        settle_lists(op);
    }
    return OK;
}

static Status form_scans(PassContext *context, Op *function) {
    if (!function_has_regions(function)) {
        return OK;
    }
    prune_regions(context->scratch, function);
    TRY(op_walk(function, form_scan, NULL));
    prune_regions(context->scratch, function);
    return lower_function(context, function);
}

const Pass form_scans_pass = {"form-scans", "turn counted loops into scans",
                              .on_function = form_scans};
