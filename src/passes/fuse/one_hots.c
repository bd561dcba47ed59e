// Writes a one-hot tensor as a fill and one element for each row, where no map is to absorb it.
#include "passes/dead.h"
#include "passes/pass.h"
#include "passes/regions.h"

// Shorter rows are compared as quickly.
enum { LEAST_CLASSES = 16 };

static bool is_iota(const Value *value, Arena *scratch) {
    const Constant *constant = value_constant(value);
    if (!constant) {
        const Op *reshape = value_op(value, OP_RESHAPE);
        return value_op(reshape ? op_operand(reshape, 0) : value, OP_IOTA);
    }
    const int32_t *numbers = constant_borrow(constant, scratch);
    int64_t counted = 0;
    while (counted < constant_count(constant) && numbers[counted] == counted) {
        counted++;
    }
    return counted == constant_count(constant);
}

// The one axis, from the end, along which a tensor counts enough classes from 0; else 0.
static int class_axis(const Value *classes, Arena *scratch) {
    int found = 0, long_axes = 0;
    for (int axis = -value_rank(classes); axis < 0; axis++) {
        Size size = value_size(classes, axis);
        long_axes += size != 1;
        found = !size_is_known(size) || size >= LEAST_CLASSES ? axis : found;
    }
    return long_axes == 1 && value_dtype(classes) == DT_I32 && is_iota(classes, scratch) ? found
                                                                                         : 0;
}

static bool is_final_select(const Op *op) {
    if (op_scalar(op) != SCALAR_SELECT || value_rank(op_operand(op, 1)) > 0 ||
        value_rank(op_operand(op, 2)) > 0 || op_scalar(op_operand(op, 0)->op) != SCALAR_EQUAL) {
        return false;
    }
    FOR_EACH_USE (use, op_result(op, 0)) {
        if (op_code(use->op) == OP_MAP) {
            return false;
        }
    }
    return true;
}

// An index out of range writes `off` to the first class.
static void scatter_one_hot(Op *select, Value *indices, Value *all_classes, int from_end) {
    Builder builder = builder_before(select), *b = &builder;
    Value *on = op_operand(select, 1), *off = op_operand(select, 2), *zero = build_zero(b, DT_I32);
    Dims dims = build_dims(b, indices);
    int axis = dims.rank + from_end;
    Value *outer = build_dims_product(b, dims, 0, axis);
    Value *inner = build_dims_product(b, dims, axis, dims.rank);
    dims.at[axis] = build_dim(b, all_classes, from_end);
    Value *depth = build_cast(b, dims.at[axis], DT_I32);
    Value *classes = build_reshape(b, indices, DIMS(outer, inner));
    Value *fits = build_and(b, build_less_equal(b, zero, classes), build_less(b, classes, depth));
    Value *rows =
        build_add(b, build_expand(b, build_mul(b, build_iota(b, DT_I32, outer), depth), 1),
                  build_select(b, fits, classes, zero));
    Value *places = build_add(b, build_mul(b, rows, build_cast(b, inner, DT_I32)),
                              build_iota(b, DT_I32, inner));
    Value *blank = build_broadcast(b, off, DIMS(build_dims_product(b, dims, 0, dims.rank)));
    Value *flat = build_scatter(b, REDUCE_REPLACE, blank, build_expand(b, places, 2),
                                build_select(b, fits, on, off));
    Value *result = build_reshape(b, flat, dims);
    result->type = op_result(select, 0)->type; // with the symbols that later ops know
    op_replace(select, VALUES(result));
}

static Status scatter_one_hots(PassContext *context, Op *function) {
    OpList selects = ops_find(context->scratch, function, is_final_select);
    for (size_t i = 0; i < selects.count; i++) {
        const Op *equal = op_operand(selects.at[i], 0)->op;
        Value *indices = op_operand(equal, 0), *classes = op_operand(equal, 1);
        int axis = class_axis(classes, context->scratch);
        if (axis && value_rank(indices) >= value_rank(classes) && value_size(indices, axis) == 1) {
            scatter_one_hot(selects.at[i], indices, classes, axis);
        }
    }
    if (selects.count > 0) {
        remove_dead_ops(op_body(function, 0));
    }
    return OK;
}

const Pass scatter_one_hots_pass = {"scatter-one-hots",
                                    "write one-hot tensors by filling and scattering",
                                    .on_function = scatter_one_hots};
