// Running scans trip by trip, until they turn out to be steady.
#include "plan/scan.h"

// Fewer trips would not repay the making of a Steady.
enum { STEADY_TRIPS = 3 };

static void share_row(Held *row, const Held *sequence, int64_t index) {
    const Tensor *whole = &sequence->tensor;
    row->tensor.dtype = whole->dtype;
    row->tensor.shape.rank = whole->shape.rank - 1;
    memcpy(row->tensor.shape.dims, whole->shape.dims + 1, (MAX_RANK - 1) * sizeof(Size));
    row->tensor.data = (char *)whole->data + index * tensor_bytes(&row->tensor);
    row->cell = cell_retain(sequence->cell);
}

static Held create_rows(Executor *executor, DType dtype, int64_t count, const Shape *row) {
    Shape shape = shape_stacked(count, row);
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

static int count_operand(const Scan *scan) {
    return scan->node->op->operand_count - 1;
}

static Status open_scan(Scan *scan) {
    const Op *op = scan->node->op;
    scan->carried = scan->operands;
    scan->carried_count = (int)op_int(op, "carried", 0);
    scan->reverse = op_bool(op, "reverse", false);
    scan->count = *(const int64_t *)scan->operands[count_operand(scan)].tensor.data;
    for (int i = scan->carried_count; i < count_operand(scan); i++) {
        const Tensor *sequence = &scan->operands[i].tensor;
        REQUIRE(scan->count <= sequence->shape.dims[0], RN_INVALID_ARGUMENT,
                "a loop of %jd trips reads past the end of %s", (intmax_t)scan->count,
                describe(sequence->dtype, &sequence->shape).text);
    }
    return OK;
}

static Status run_trip(Executor *executor, Scan *scan) {
    const Op *op = scan->node->op;
    Held *arguments = routine_inputs(executor, scan->node->regions[0]);
    int64_t index = scan_row_index(scan);
    Cell *counter = heap_take(&executor->heap, sizeof index);
    arguments[0] =
        (Held){{DT_I64, SCALAR_SHAPE, memcpy(counter->data, &index, sizeof index)}, counter};
    memcpy(arguments + 1, scan->carried, scan->carried_count * sizeof(Held));
    for (int i = scan->carried_count; i < count_operand(scan); i++) {
        share_row(&arguments[1 + i], &scan->operands[i], index);
    }
    TRY(control_run_region(executor, scan->node, 0, scan->operands, &scan->carried));
    executor->current = op;
    for (int i = scan->carried_count; i < op->result_count; i++) {
        const Tensor *row = &scan->carried[i].tensor;
        if (scan->trip == 0) {
            scan->results[i] = create_rows(executor, row->dtype, scan->count, &row->shape);
        }
        TRY(store_row(&scan->results[i], row, index));
        held_release(executor, &scan->carried[i], 1);
    }
    scan->trip++;
    return OK;
}

static void close_scan(Executor *executor, const Scan *scan) {
    const Op *op = scan->node->op;
    for (int i = scan->carried_count; scan->count <= 0 && i < op->result_count; i++) {
        scan->results[i] = no_rows(executor, scan->node, scan->operands, op->results[i].type);
    }
    memcpy(scan->results, scan->carried, scan->carried_count * sizeof(Held));
    held_release(executor, scan->operands + scan->carried_count,
                 scan->node->operand_count - scan->carried_count);
}

// Runs the first trip; and all others too, unless that leaves a Steady to run them.
static Status start_scan(Executor *executor, Scan *scan, Steady **steady) {
    executor->current = scan->node->op;
    TRY(open_scan(scan));
    while (scan->trip < scan->count && !*steady) {
        TRY(run_trip(executor, scan));
        if (scan->trip == 1 && scan->count > STEADY_TRIPS) {
            *steady = steady_create(executor, scan);
        }
    }
    return OK;
}

Status scans_run(Executor *executor, Scan *scans, int count) {
    Steady *steady[2] = {NULL, NULL};
    for (int i = 0; i < count; i++) {
        TRY(start_scan(executor, &scans[i], &steady[steady[0] != NULL]));
    }
    TRY(steady[0] ? steady_run(executor, steady[0], steady[1]) : OK);
    for (int i = 0; i < count; i++) {
        close_scan(executor, &scans[i]);
    }
    return OK;
}
