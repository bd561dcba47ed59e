// `decompose`: one scalar op in each map and no epilogue in a product, which is what rules match.
// Batch norms, AddN and the like have already come apart in their lowerings.
#include "passes/simplify/decompose.h"

#include "passes/fuse/epilogues.h"
#include "passes/pass.h"

Value *build_scalar_op(Builder *b, ScalarOp op, DType dtype, Value *const *operands) {
    switch (scalar_arity(op)) {
    case 1:
        return op == SCALAR_CAST ? build_cast(b, operands[0], dtype)
                                 : build_unary(b, op, operands[0]);
    case 2:
        return build_binary(b, op, operands[0], operands[1]);
    default:
        return build_select(b, operands[0], operands[1], operands[2]);
    }
}

Values decompose_map(Builder *b, const Op *map) {
    const Program *program = op_require_attr(map, "program", ATTR_PROGRAM)->program;
    Value **registers =
        NEW_ARRAY(b->arena, Value *, program->input_count + program->instruction_count);
    for (int i = 0; i < program->input_count; i++) {
        registers[i] = op_operand(map, i);
    }
    for (int i = 0; i < program->instruction_count; i++) {
        const Instruction *step = &program->instructions[i];
        Value *operands[3] = {0};
        for (int j = 0; j < scalar_arity(step->op); j++) {
            operands[j] = registers[step->operands[j]];
        }
        registers[program->input_count + i] = build_scalar_op(b, step->op, step->dtype, operands);
    }
    Value **results = NEW_ARRAY(b->arena, Value *, program->result_count);
    for (int i = 0; i < program->result_count; i++) {
        results[i] = registers[program->results[i]];
    }
    return (Values){results, program->result_count};
}

Value *decompose_norm(Builder *b, const Op *norm) {
    Value *x = op_operand(norm, 0);
    Axes last = 1U << (value_rank(x) - 1);
    Value *centred = build_sub(b, x, build_reduce(b, REDUCE_MEAN, x, last, true));
    Value *variance = build_reduce(b, REDUCE_MEAN, build_mul(b, centred, centred), last, true);
    Value *padded = build_add(b, variance, build_scalar_like(b, x, op_float(norm, "epsilon", 0)));
    Value *normal = build_mul(b, centred, build_unary(b, SCALAR_RSQRT, padded));
    return build_add(b, build_mul(b, normal, op_operand(norm, 1)), op_operand(norm, 2));
}

static Status decompose_op(Op *op, void *context) {
    (void)context;
    Builder b = builder_before(op);
    if (op_has_epilogue(op)) {
        op_replace(op, VALUES(decompose_epilogue(&b, op)));
        return OK;
    }
    if (op_code(op) != OP_MAP || op_scalar(op) || value_rank(op_result(op, 0)) == RANK_UNKNOWN) {
        return OK;
    }
    Values results = decompose_map(&b, op);
    // Every result has the shape of all inputs together, even one that reads only some of them.
    for (int i = 0; i < op->result_count; i++) {
        if (!type_equal(results.at[i]->type, op->results[i].type)) {
            return OK;
        }
    }
    op_replace(op, results);
    return OK;
}

static Status decompose(PassContext *context, Op *function) {
    return op_walk(function, decompose_op, context);
}

const Pass decompose_pass = {"decompose", "break compound ops into one scalar op each",
                             .on_function = decompose};
