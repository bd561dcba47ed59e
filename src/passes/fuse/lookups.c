// Joins a gather, its weights and a segment sum, so that the gathered rows are never stored.
#include "ops/reduction/lookup.h"
#include "passes/dead.h"
#include "passes/pass.h"

static const Op *row_gather(const Value *value) {
    const Op *op = value_op(value, OP_GATHER);
    bool fits = op && value_has_one_use(value) && op_int(op, "axis", 0) == 0 &&
                op_int(op, "batch_dims", 0) == 0 && value_rank(op_operand(op, 1)) == 1;
    return fits ? op : NULL;
}

static bool is_one_for_each_row(const Value *weights, int rank) {
    bool fits = value_rank(weights) == rank;
    for (int axis = 1; fits && axis < rank; axis++) {
        fits = value_size(weights, axis) == 1;
    }
    return fits;
}

static bool fuse_sum(Op *sum) {
    Value *terms = op_operand(sum, 0), *ids = op_operand(sum, 1), *weights = NULL;
    DType dtype = value_dtype(terms);
    if (op_reduction(sum) != REDUCE_SUM || (dtype != DT_F32 && dtype != DT_I32) ||
        terms->type->quant || value_rank(ids) != 1) {
        return false;
    }
    const Op *gather = row_gather(terms);
    bool is_product = terms->op && value_has_one_use(terms) && op_scalar(terms->op) == SCALAR_MUL;
    for (int side = 0; is_product && !gather && side < 2; side++) {
        Value *rows = op_operand(terms->op, side);
        weights = op_operand(terms->op, !side);
        gather = is_one_for_each_row(weights, value_rank(rows)) ? row_gather(rows) : NULL;
    }
    if (!gather) {
        return false;
    }
    Builder b = builder_before(sum);
    Value *list = weights ? build_squeeze(&b, weights, (1U << value_rank(weights)) - 2)
                          : build_expand(&b, build_scalar(&b, dtype, 1), 0);
    Value *result = build_segment_lookup(&b, op_operand(gather, 0), ids, op_operand(gather, 1),
                                         list, op_operand(sum, 2));
    result->type = op_result(sum, 0)->type; // with the symbols that later ops know
    op_replace(sum, VALUES(result));
    return true;
}

static bool fuse_block(Block *block) {
    bool changed = false;
    FOR_EACH_OP (op, block) {
        for (int i = 0; i < op->region_count; i++) {
            changed |= fuse_block(op_body(op, i));
        }
        changed |= op_code(op) == OP_SEGMENT_REDUCE && fuse_sum(op);
    }
    return changed;
}

static Status fuse_lookups(PassContext *context, Op *function) {
    (void)context;
    if (fuse_block(op_body(function, 0))) {
        remove_dead_ops(op_body(function, 0));
    }
    return OK;
}

const Pass fuse_lookups_pass = {"fuse-lookups", "join gathers with the segment sums of their rows",
                                .on_function = fuse_lookups};
