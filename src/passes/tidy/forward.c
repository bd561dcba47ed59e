// The `forward` pass: uses a value itself wherever an Identity, a loop or a conditional only passes
// it on. Every use of a variable or table then names the op that defines it.
#include "passes/regions.h"
#include "passes/tidy/tidy.h"

// Makes the op again without some of its results, which have no uses.
static void keep_results(Op *op, const bool *keep) {
    if (!memchr(keep, false, (size_t)op->result_count)) {
        return;
    }
    bool is_loop = op_code(op) == OP_TF_WHILE_REGION;
    for (int region = is_loop; region < op->region_count; region++) {
        op_keep_operands(region_terminator(op, region), keep);
    }
    if (is_loop) {
        block_keep_arguments(op_body(op, 0), keep);
        block_keep_arguments(op_body(op, 1), keep);
        op_keep_operands(op, keep);
    }
    op_keep_results(op, keep);
}

static Status forward_loop(Arena *arena, Op *loop) {
    Op *test = region_terminator(loop, 0);
    const Op *yield = region_terminator(loop, 1);
    size_t count = loop->operand_count;
    REQUIRE(loop->region_count == 2 && loop->result_count == loop->operand_count &&
                yield->operand_count == loop->operand_count &&
                test->block->arguments.count == count && yield->block->arguments.count == count,
            RN_INVALID_MODEL, "the parts of loop \"%s\" carry different numbers of values",
            op_label(loop));
    // A condition may hand the carried values on to the body.
    for (int i = 1; i < test->operand_count; i++) {
        REQUIRE((size_t)i <= count && op_operand(test, i) == test->block->arguments.at[i - 1],
                RN_UNSUPPORTED, "the condition of loop \"%s\" changes its values", op_label(loop));
    }
    op_set_operands(test, VALUES(op_operand(test, 0)));
    bool *keep = NEW_ARRAY(arena, bool, count);
    for (int i = 0; i < loop->operand_count; i++) {
        Value *initial = op_operand(loop, i);
        keep[i] = op_operand(yield, i) != yield->block->arguments.at[i];
        if (!keep[i]) {
            value_replace(test->block->arguments.at[i], initial);
            value_replace(yield->block->arguments.at[i], initial);
            value_replace(&loop->results[i], initial);
        }
    }
    keep_results(loop, keep);
    return OK;
}

static Status forward_branches(Arena *arena, Op *op) {
    const Op *first = region_terminator(op, 0);
    for (int i = 0; i < op->region_count; i++) {
        REQUIRE(region_terminator(op, i)->operand_count == op->result_count, RN_INVALID_MODEL,
                "the branches of \"%s\" give different numbers of values", op_label(op));
    }
    bool *keep = NEW_ARRAY(arena, bool, op->result_count);
    for (int i = 0; i < op->result_count; i++) {
        Value *value = op_operand(first, i);
        bool same = value_block(value) != first->block;
        for (int j = 1; j < op->region_count; j++) {
            same = same && op_operand(region_terminator(op, j), i) == value;
        }
        if (same) {
            value_replace(&op->results[i], value);
        }
        keep[i] = op->results[i].uses != NULL;
    }
    keep_results(op, keep);
    return OK;
}

// An Identity of a TensorFlow 1 variable shares its buffer, so it too shows later writes.
static Status forward_op(Op *op, void *arena) {
    switch (op_code(op)) {
    case OP_TF_IDENTITY:
    case OP_TF_IDENTITY_N:
        if (op->operand_count == op->result_count) {
            op_replace(op, op_operands(op, 0));
        }
        return OK;
    case OP_TF_WHILE_REGION:
        return forward_loop(arena, op);
    case OP_TF_IF_REGION:
    case OP_TF_CASE_REGION:
        return forward_branches(arena, op);
    default:
        return OK;
    }
}

static Status forward_function(PassContext *context, Op *function, void *unused) {
    (void)unused;
    TRY(op_walk(function, forward_op, context->scratch));
    if (!function->regions[0].first->next) {
        function_update_type(function);
    }
    return OK;
}

static Status forward(PassContext *context) {
    return tidy_functions(context, true, forward_function, NULL);
}

const Pass forward_pass = {"forward", "drop identities, and capture what loops only pass on",
                           forward};
