// Moving what is the same on every trip out of a loop.
#include "passes/loops/loops.h"

static bool map_can_fail(const Op *op) {
    const Program *program = op_require_attr(op, "program", ATTR_PROGRAM)->program;
    double divisor;
    if (op_scalar(op) && op->operand_count == 2 && value_is_splat(op_operand(op, 1), &divisor) &&
        divisor > 0) {
        return false;
    }
    for (int i = 0; i < program->instruction_count; i++) {
        const Instruction *instruction = &program->instructions[i];
        if (dtype_is_integer(instruction->dtype) && instruction->op >= SCALAR_DIV &&
            instruction->op <= SCALAR_POW) {
            return true;
        }
    }
    return false;
}

static bool may_have_negative_size(const Op *op) {
    for (int i = op_def(op)->first_size; i < op->operand_count; i++) {
        const Size *size = op_operand(op, i)->facts;
        if (!size || !size_is_nonnegative(op->module->symbols, *size)) {
            return true;
        }
    }
    return false;
}

static Size element_count(Symbols *symbols, const Value *value) {
    Size count = 1;
    for (int axis = 0; axis < value_rank(value); axis++) {
        count = size_mul(symbols, count, value_size(value, axis));
    }
    return count;
}

// Whether data can make the op fail, so that it must not run for a loop of no trips.
static bool can_fail(const Op *op) {
    switch (op_code(op)) {
    case OP_MAP:
        return map_can_fail(op);
    case OP_SLICE:
        return !value_constant(op_operand(op, 1)) ||
               !shape_is_static(value_shape(op_operand(op, 0))) ||
               !shape_is_static(value_shape(op->results));
    case OP_IOTA:
    case OP_BROADCAST:
        return may_have_negative_size(op);
    case OP_RESHAPE:
        return !size_same(element_count(op->module->symbols, op_operand(op, 0)),
                          element_count(op->module->symbols, op->results));
    case OP_CONST:
    case OP_DIM:
    case OP_BITCAST:
    case OP_DOT:
    case OP_REDUCE:
    case OP_TRANSPOSE:
    case OP_CONCAT:
    case OP_VARIABLE_READ:
    case OP_LIST_LENGTH:
    case OP_LIST_SHAPE:
        return false;
    default:
        return true;
    }
}

static bool operands_are_outside(const Op *op, const Op *loop) {
    for (int i = 0; i < op->operand_count; i++) {
        if (!value_is_outside(op_operand(op, i), loop)) {
            return false;
        }
    }
    return true;
}

static Status hoist_size(Op *op, void *loop) {
    if (op_code(op) == OP_CONST) {
        op_insert(op, ((Op *)loop)->block, loop);
    } else if (op_code(op) == OP_DIM && op_result(op, 0)->facts) {
        Builder outer = builder_before(loop);
        Value *size = build_size_of(&outer, op_result(op, 0)->facts[0]);
        if (size) {
            op_replace(op, VALUES(size));
        }
    }
    return OK;
}

static bool always_runs(const Op *loop, int region) {
    if (op_code(loop) == OP_WHILE) {
        return region == 0;
    }
    const Size *count = scan_count(loop)->facts;
    return count && size_is_known(count[0]) && count[0] > 0;
}

void hoist_invariants(Op *loop) {
    status_unwind_if(op_walk(loop, hoist_size, loop));
    unsigned barred = OP_EFFECTS;
    if (!(op_effects(loop) & OP_WRITES_STATE)) {
        barred &= ~(unsigned)OP_READS_STATE;
    }
    for (int region = 0; region < loop->region_count; region++) {
        bool runs = always_runs(loop, region);
        barred &= runs ? ~(unsigned)OP_CHECKS : ~0U;
        FOR_EACH_OP (op, op_body(loop, region)) {
            if (op->next && op->region_count == 0 && operands_are_outside(op, loop) &&
                !(op_effects(op) & barred) && (runs || !can_fail(op))) {
                op_insert(op, loop->block, loop);
            }
        }
        barred |= OP_CHECKS;
    }
}
