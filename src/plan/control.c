// Running case, while and scan, whose regions are routines of their own.
#include "plan/executor.h"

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

static void release(Executor *executor, Held *values, size_t count) {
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

static Status run_region(Executor *executor, const Node *node, int region, const Held *operands,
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
    release(executor, operands, node->operand_count);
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
        TRY(run_region(executor, node, 0, operands, &yielded));
        bool goes_on = *(const uint8_t *)yielded->tensor.data;
        release(executor, yielded, 1);
        if (!goes_on) {
            break;
        }
        move(routine_inputs(executor, node->regions[1]), carried, count);
        TRY(run_region(executor, node, 1, operands, &yielded));
        carried = yielded;
    }
    move(results, carried, count);
    release(executor, operands + count, node->operand_count - count);
    return OK;
}

static void share_row(Held *row, const Held *sequence, int64_t index) {
    const Tensor *whole = &sequence->tensor;
    row->tensor.dtype = whole->dtype;
    row->tensor.shape.rank = whole->shape.rank - 1;
    memcpy(row->tensor.shape.dims, whole->shape.dims + 1, (MAX_RANK - 1) * sizeof(Size));
    row->tensor.data = (char *)whole->data + index * tensor_bytes(&row->tensor);
    row->cell = cell_retain(sequence->cell);
}

static Held create_rows(Executor *executor, DType dtype, int64_t count, const Shape *row) {
    Shape shape = SHAPE(count);
    for (int i = 0; i < row->rank; i++) {
        shape_push(&shape, row->dims[i]);
    }
    return held_create(&executor->heap, dtype, &shape);
}

static Status store_row(Held *output, const Tensor *row, int64_t index) {
    const Shape *shape = &output->tensor.shape;
    REQUIRE(shape->rank == row->shape.rank + 1 &&
                memcmp(shape->dims + 1, row->shape.dims, row->shape.rank * sizeof(Size)) == 0,
            RN_INVALID_ARGUMENT, "a loop gives %s for a row of %s",
            describe(row->dtype, &row->shape).text, describe(DT_NONE, shape).text);
    size_t bytes = tensor_bytes(row);
    memcpy((char *)output->tensor.data + index * bytes, row->data, bytes);
    return OK;
}

// The size that a symbol has now, going by the shapes of a scan's operands; else 0.
static int64_t size_among(const Node *node, const Held *operands, Size symbol) {
    for (int i = 0; i < node->operand_count; i++) {
        int captured = i - node->op->operand_count;
        const Shape *shape = value_shape(captured < 0 ? op_operand(node->op, i)
                                                      : node->regions[0]->captures.at[captured]);
        for (int axis = 0; axis < shape->rank; axis++) {
            if (size_same(shape->dims[axis], symbol)) {
                return operands[i].tensor.shape.dims[axis];
            }
        }
    }
    return 0;
}

// With no trip to show the shape of a row, it comes from the result's type.
static Held no_rows(Executor *executor, const Node *node, const Held *operands, const Type *type) {
    Shape shape = type->shape;
    for (int axis = 1; axis < shape.rank; axis++) {
        shape.dims[axis] =
            shape.dims[axis] >= 0 ? shape.dims[axis] : size_among(node, operands, shape.dims[axis]);
    }
    shape.dims[0] = 0;
    return held_create(&executor->heap, type->dtype, &shape);
}

static Status run_scan(Executor *executor, const Node *node, Held *operands, Held *results) {
    const Op *op = node->op;
    int last = op->operand_count - 1;
    int carried_count = (int)op_int(op, "carried", 0);
    bool reverse = op_bool(op, "reverse", false);
    int64_t count = *(const int64_t *)operands[last].tensor.data;
    for (int i = carried_count; i < last; i++) {
        REQUIRE(count <= operands[i].tensor.shape.dims[0], RN_INVALID_ARGUMENT,
                "a loop of %jd trips reads past the end of %s", (intmax_t)count,
                describe(operands[i].tensor.dtype, &operands[i].tensor.shape).text);
    }
    Held *arguments = routine_inputs(executor, node->regions[0]);
    const Held *carried = operands;
    for (int64_t trip = 0; trip < count; trip++) {
        int64_t index = reverse ? count - 1 - trip : trip;
        Cell *counter = heap_take(&executor->heap, sizeof index);
        arguments[0] =
            (Held){{DT_I64, SCALAR_SHAPE, memcpy(counter->data, &index, sizeof index)}, counter};
        move(arguments + 1, carried, carried_count);
        for (int i = carried_count; i < last; i++) {
            share_row(&arguments[1 + i], &operands[i], index);
        }
        Held *yielded = NULL;
        TRY(run_region(executor, node, 0, operands, &yielded));
        carried = yielded;
        executor->current = op;
        for (int i = carried_count; i < op->result_count; i++) {
            if (trip == 0) {
                results[i] =
                    create_rows(executor, yielded[i].tensor.dtype, count, &yielded[i].tensor.shape);
            }
            TRY(store_row(&results[i], &yielded[i].tensor, index));
            release(executor, &yielded[i], 1);
        }
    }
    for (int i = carried_count; count <= 0 && i < op->result_count; i++) {
        results[i] = no_rows(executor, node, operands, op->results[i].type);
    }
    move(results, carried, carried_count);
    release(executor, operands + carried_count, node->operand_count - carried_count);
    return OK;
}

Status control_run(Executor *executor, const Node *node, Held *operands, Held *results) {
    switch (op_code(node->op)) {
    case OP_CASE:
        return run_case(executor, node, operands, results);
    case OP_WHILE:
        return run_while(executor, node, operands, results);
    case OP_SCAN:
        return run_scan(executor, node, operands, results);
    default:
        return fail(RN_INTERNAL, "%s has regions, but is no control op", node->op->name->text);
    }
}
