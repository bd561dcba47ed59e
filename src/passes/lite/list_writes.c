// The `find-list-writes` pass. LiteRT's converter writes item i of a tensor list as
// concat(list[:i], item, list[i + 1:]), whose parts change size on every trip of a loop. This finds
// that form and names it `tfl.set_row`, which lowers to an update in place.
#include "passes/pass.h"

static Op *made_by(const Value *value, OpCode code, int operands) {
    Op *op = value_op(value, code);
    return op && op->operand_count == operands ? op : NULL;
}

static bool is_filled_with(const Value *value, int32_t number) {
    Constant *constant = value_constant(value);
    bool is_filled =
        constant && constant->type->dtype == DT_I32 && constant_count(constant) <= MAX_RANK;
    for (int64_t i = 0; is_filled && i < constant_count(constant); i++) {
        is_filled = ((const int32_t *)constant_data(constant))[i] == number;
    }
    return is_filled;
}

// The i of concat([i], [rest, rest, ...]), or for a list of scalars of [i] alone; else NULL.
static Value *leading_index(const Value *vector, int32_t rest) {
    const Op *concat = made_by(vector, OP_TFL_CONCATENATION, 2);
    if (concat && is_filled_with(op_operand(concat, 1), rest)) {
        vector = op_operand(concat, 0);
    }
    const Op *reshape = made_by(vector, OP_TFL_RESHAPE, 2);
    return reshape && is_filled_with(op_operand(reshape, 1), 1) ? op_operand(reshape, 0) : NULL;
}

static Status find_write(Op *concat, void *context) {
    (void)context;
    if (op_code(concat) != OP_TFL_CONCATENATION || concat->operand_count != 3 ||
        concat->result_count != 1 || op_int(concat, "axis", 0) != 0 ||
        op_result(concat, 0)->type->quant) {
        return OK;
    }
    Op *before = made_by(op_operand(concat, 0), OP_TFL_SLICE, 3);
    Op *after = made_by(op_operand(concat, 2), OP_TFL_SLICE, 3);
    if (!before || !after || op_operand(before, 0) != op_operand(after, 0) ||
        !is_filled_with(op_operand(before, 1), 0) || !is_filled_with(op_operand(after, 2), -1)) {
        return OK;
    }
    Value *index = leading_index(op_operand(before, 2), -1);
    Value *next = leading_index(op_operand(after, 1), 0);
    const Op *add = next ? made_by(next, OP_TFL_ADD, 2) : NULL;
    if (!add || op_operand(add, 0) != index || !is_filled_with(op_operand(add, 1), 1)) {
        return OK;
    }
    concat->name = module_name(concat->module, string_from("tfl.set_row"));
    op_set_operands(concat, VALUES(op_operand(before, 0), op_operand(concat, 1), index));
    return OK;
}

static Status find_writes(PassContext *context, Op *function) {
    (void)context;
    return op_walk(function, find_write, NULL);
}

const Pass find_list_writes_pass = {
    "find-list-writes", "find the writes to tensor lists that LiteRT's converter spells as slices",
    .on_function = find_writes};
