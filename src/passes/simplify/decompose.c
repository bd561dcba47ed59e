// `decompose`: one scalar op in each map, which is what rules match. Batch norms, AddN and the like
// have already come apart in their lowerings.
#include "ops/build.h"
#include "passes/pass.h"

static Value *build_instruction(Builder *b, const Instruction *step, Value *const *registers) {
    Value *operands[3] = {0};
    for (int i = 0; i < scalar_arity(step->op); i++) {
        operands[i] = registers[step->operands[i]];
    }
    if (step->op == SCALAR_CAST) {
        return build_cast(b, operands[0], step->dtype);
    }
    return operands[2]   ? build_select(b, operands[0], operands[1], operands[2])
           : operands[1] ? build_binary(b, step->op, operands[0], operands[1])
                         : build_unary(b, step->op, operands[0]);
}

static Status split_map(Op *op, void *context) {
    if (op_code(op) != OP_MAP || op_scalar(op) || value_rank(op_result(op, 0)) == RANK_UNKNOWN) {
        return OK;
    }
    Arena *scratch = ((PassContext *)context)->scratch;
    const Program *program = op_require_attr(op, "program", ATTR_PROGRAM)->program;
    int inputs = program->input_count;
    Builder b = builder_before(op);
    Value **registers = NEW_ARRAY(scratch, Value *, inputs + program->instruction_count);
    for (int i = 0; i < inputs + program->instruction_count; i++) {
        registers[i] = i < inputs
                           ? op_operand(op, i)
                           : build_instruction(&b, &program->instructions[i - inputs], registers);
    }
    // Every result has the shape of all inputs together, even one that reads only some of them.
    Value **results = NEW_ARRAY(scratch, Value *, op->result_count);
    for (int i = 0; i < op->result_count; i++) {
        results[i] = registers[program->results[i]];
        if (!type_equal(results[i]->type, op->results[i].type)) {
            return OK;
        }
    }
    op_replace(op, (Values){results, op->result_count});
    return OK;
}

static Status decompose(PassContext *context, Op *function) {
    return op_walk(function, split_map, context);
}

const Pass decompose_pass = {"decompose", "break compound ops into one scalar op each",
                             .on_function = decompose};
