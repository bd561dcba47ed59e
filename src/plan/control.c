// Running case and while, whose regions are routines of their own.
#include "plan/scan.h"

enum { TRIP_CYCLES = 500 };

static void share(Held *to, const Held *from, size_t count) {
    for (size_t i = 0; i < count; i++) {
        to[i] = from[i];
        cell_retain(to[i].cell);
    }
}

static void move(Held *to, const Held *from, size_t count) {
    memcpy(to, from, count * sizeof *to);
}

void held_release(Executor *executor, Held *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        cell_release(&executor->heap, values[i].cell);
    }
}

static void share_captures(Executor *executor, const Node *node, int region, const Held *operands) {
    const Held *captures = operands + node->op->operand_count;
    for (int i = 0; i < region; i++) {
        captures += node->regions[i]->captures.count;
    }
    const Routine *routine = node->regions[region];
    Held *inputs = routine_inputs(executor, routine);
    share(inputs + routine->argument_count, captures, routine->captures.count);
}

// Runs a region whose arguments and captures are in place.
static Status enter_region(Executor *executor, const Node *node, int region, Held **results) {
    const Routine *routine = node->regions[region];
    const Held *inputs = routine_inputs(executor, routine);
    executor->current = node->op;
    for (int i = 0; i < routine->argument_count; i++) {
        TRY(check_result(inputs[i].tensor.dtype, &inputs[i].tensor.shape,
                         routine->slots.at[routine->inputs.at[i]].type));
    }
    TRY(routine_run(executor, routine, results));
    return executor_advance(executor, TRIP_CYCLES);
}

Status control_run_region(Executor *executor, const Node *node, int region, const Held *operands,
                          Held **results) {
    share_captures(executor, node, region, operands);
    return enter_region(executor, node, region, results);
}

static Status run_case(Executor *executor, const Node *node, Held *operands, Held *results) {
    int32_t index = *(const int32_t *)operands[0].tensor.data;
    int last = node->op->region_count - 1;
    int region = index >= 0 && index < last ? index : last;
    share_captures(executor, node, region, operands);
    // Early, so that the branch may write over what it alone reads.
    held_release(executor, operands, node->operand_count);
    Held *yielded = NULL;
    TRY(enter_region(executor, node, region, &yielded));
    move(results, yielded, node->op->result_count);
    return OK;
}

static Status run_while(Executor *executor, const Node *node, Held *operands, Held *results) {
    size_t count = node->op->operand_count;
    const Held *carried = operands;
    for (;;) {
        Held *yielded = NULL;
        share(routine_inputs(executor, node->regions[0]), carried, count);
        TRY(control_run_region(executor, node, 0, operands, &yielded));
        bool goes_on = *(const uint8_t *)yielded->tensor.data;
        held_release(executor, yielded, 1);
        if (!goes_on) {
            break;
        }
        move(routine_inputs(executor, node->regions[1]), carried, count);
        TRY(control_run_region(executor, node, 1, operands, &yielded));
        carried = yielded;
    }
    move(results, carried, count);
    held_release(executor, operands + count, node->operand_count - count);
    return OK;
}

Status control_run(Executor *executor, const Node *node, Held *operands, Held *results) {
    switch (op_code(node->op)) {
    case OP_CASE:
        return run_case(executor, node, operands, results);
    case OP_WHILE:
        return run_while(executor, node, operands, results);
    case OP_SCAN:
        return scans_run(executor, &(Scan){node, operands, results}, 1);
    default:
        return fail(RN_INTERNAL, "%s has regions, but is no control op", node->op->name->text);
    }
}
