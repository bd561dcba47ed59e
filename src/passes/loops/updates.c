// Keeps a trip that changes a part of a large value from taking time for all of it.
#include "passes/loops/loops.h"

static bool is_zeros(const Value *value) {
    double number;
    const Op *broadcast = value_op(value, OP_BROADCAST);
    return value_is_splat(broadcast ? op_operand(broadcast, 0) : value, &number) && number == 0;
}

// total + (zeros with one block set), as the gradient of x[i] is summed, changes only that block.
static void add_to_block(Op *add, int side) {
    Value *total = op_operand(add, !side);
    const Op *update = value_op(op_operand(add, side), OP_UPDATE_SLICE);
    if (!update || !is_zeros(op_operand(update, 0)) ||
        !type_equal(total->type, op_result(update, 0)->type)) {
        return;
    }
    Builder b = builder_before(add);
    Value *block = op_operand(update, 1);
    Dims starts = build_unpack_dims(&b, op_operand(update, 2));
    Value *old = build_slice(&b, total, starts, build_dims(&b, block), (Ints){0});
    op_replace(add, VALUES(build_update_slice(&b, total, build_add(&b, old, block), starts)));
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
        for (int side = 0; side < 2 && op->block && op_scalar(op) == SCALAR_ADD; side++) {
            add_to_block(op, side);
        }
    }
    sink_updates(body);
}
