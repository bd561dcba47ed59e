// Scalar ops by name.
#include "ir/program.h"

static const struct {
    const char *name;
    int arity;
} scalar_ops[SCALAR_COUNT] = {{"none", 0},
#define ROW(code, name, operands) {#name, operands},
                              SCALAR_OPS(ROW)
#undef ROW
};

const char *scalar_name(ScalarOp op) {
    return scalar_ops[op].name;
}

int scalar_arity(ScalarOp op) {
    return scalar_ops[op].arity;
}

ScalarOp scalar_find(String name) {
    for (int op = SCALAR_NONE + 1; op < SCALAR_COUNT; op++) {
        if (string_is(name, scalar_ops[op].name)) {
            return (ScalarOp)op;
        }
    }
    return SCALAR_NONE;
}

static bool instruction_equal(const Instruction *a, const Instruction *b) {
    return a->op == b->op && a->dtype == b->dtype &&
           memcmp(a->operands, b->operands, scalar_arity(a->op) * sizeof *a->operands) == 0;
}

bool program_equal(const Program *a, const Program *b) {
    bool equal = a->input_count == b->input_count && a->result_count == b->result_count &&
                 a->instruction_count == b->instruction_count;
    for (int i = 0; equal && i < a->instruction_count; i++) {
        equal = instruction_equal(&a->instructions[i], &b->instructions[i]);
    }
    for (int i = 0; equal && i < a->result_count; i++) {
        equal = a->results[i] == b->results[i];
    }
    return equal;
}

bool program_is_one_op(const Program *program) {
    if (program->instruction_count != 1 || program->result_count != 1 ||
        program->results[0] != program->input_count ||
        scalar_arity(program->instructions[0].op) != program->input_count) {
        return false;
    }
    for (int i = 0; i < program->input_count; i++) {
        if (program->instructions[0].operands[i] != i) {
            return false;
        }
    }
    return true;
}
