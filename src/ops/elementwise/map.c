// `rn.map`: a program of scalar ops over broadcast inputs.
#include "ops/elementwise/map.h"

#include "base/checked.h"
#include "ops/build.h"
#include "ops/elementwise/scalar.h"
#include "ops/movement/strided.h"

// Elements that `eval` takes through the whole program at a time, to stay in cache.
enum { BLOCK = 2048 };

const Program *op_program(const Op *op) {
    return op_require_attr(op, "program", ATTR_PROGRAM)->program;
}

bool shape_broadcast(Shape *shape, const Shape *other) {
    Shape joined = {(int)int_max(shape->rank, other->rank)};
    for (int back = 1; back <= joined.rank; back++) {
        Size x = back <= shape->rank ? shape->dims[shape->rank - back] : 1;
        Size y = back <= other->rank ? other->dims[other->rank - back] : 1;
        if (x != 1 && y != 1 && size_differs(x, y)) {
            return false;
        }
        joined.dims[joined.rank - back] = x == y || y == 1             ? x
                                          : x == 1 || size_is_known(y) ? y
                                          : size_is_known(x)           ? x
                                                                       : SIZE_UNKNOWN;
    }
    *shape = joined;
    return true;
}

static DType register_type(const Inference *in, const Program *program, int index) {
    return index < program->input_count ? in->operands[index]->dtype
                                        : program->instructions[index - program->input_count].dtype;
}

static Status check_instruction(const Inference *in, const Program *program, int index) {
    const Instruction *instruction = &program->instructions[index];
    int arity = scalar_arity(instruction->op);
    DType dtypes[3] = {0};
    for (int i = 0; i < arity; i++) {
        int operand = instruction->operands[i];
        REQUIRE(operand >= 0 && operand < program->input_count + index, RN_INVALID_ARGUMENT,
                "%s reads a register that is not yet set", scalar_name(instruction->op));
        dtypes[i] = register_type(in, program, operand);
    }
    DType result = scalar_result_type(instruction->op, dtypes, instruction->dtype);
    REQUIRE(result != DT_NONE, RN_INVALID_ARGUMENT, "%s does not take %s%s%s%s%s",
            scalar_name(instruction->op), dtype_name(dtypes[0]), arity > 1 ? " and " : "",
            arity > 1 ? dtype_name(dtypes[1]) : "", arity > 2 ? " and " : "",
            arity > 2 ? dtype_name(dtypes[2]) : "");
    REQUIRE(result == instruction->dtype, RN_INVALID_ARGUMENT, "%s gives %s, not %s",
            scalar_name(instruction->op), dtype_name(result), dtype_name(instruction->dtype));
    return OK;
}

static Status infer_map(Inference *in) {
    const Program *program = op_program(in->op);
    REQUIRE(program->input_count == in->op->operand_count &&
                program->result_count == in->op->result_count && program->result_count > 0,
            RN_INVALID_ARGUMENT, "the program takes %d inputs and gives %d results",
            program->input_count, program->result_count);
    Shape shape = SCALAR_SHAPE;
    for (int i = 0; i < program->input_count; i++) {
        const Shape *other = &in->operands[i]->shape;
        REQUIRE(shape_broadcast(&shape, other), RN_INVALID_ARGUMENT,
                "shapes %s and %s do not broadcast", describe(DT_NONE, &shape).text,
                describe(DT_NONE, other).text);
    }
    for (int i = 0; i < program->instruction_count; i++) {
        TRY(check_instruction(in, program, i));
    }
    for (int i = 0; i < program->result_count; i++) {
        int result = program->results[i];
        REQUIRE(result >= 0 && result < program->input_count + program->instruction_count,
                RN_INVALID_ARGUMENT, "result %d is no register of the program", i);
        in->results[i].dtype = register_type(in, program, result);
        in->results[i].shape = shape;
    }
    return OK;
}

typedef struct Register {
    DType dtype;
    char *whole; // all of its elements, where it is a dense input or a result
    char *block; // those of the present block
    Strided layout;
} Register;

static Register *create_registers(Evaluation *e, const Program *program, size_t block) {
    int inputs = program->input_count, total = inputs + program->instruction_count;
    Register *registers = NEW_ARRAY(e->scratch, Register, total);
    for (int i = 0; i < program->result_count; i++) {
        registers[program->results[i]].whole = e->results[i].data;
    }
    for (int i = 0; i < total; i++) {
        Register *r = &registers[i];
        r->dtype = i < inputs ? e->operands[i].dtype : program->instructions[i - inputs].dtype;
        if (i < inputs) {
            bool dense = tensor_count(&e->operands[i]) == tensor_count(&e->results[0]);
            r->whole = dense ? e->operands[i].data : NULL;
            if (!dense) {
                r->layout = strided_broadcast(&e->operands[i].shape, &e->results[0].shape);
            }
        }
        r->block = r->whole ? NULL : arena_buffer(e->scratch, block * dtype_size(r->dtype));
    }
    return registers;
}

static Status eval_block(Evaluation *e, const Program *program, Register *registers, size_t at,
                         size_t count) {
    int inputs = program->input_count;
    for (int i = 0; i < inputs + program->instruction_count; i++) {
        Register *r = &registers[i];
        if (r->whole) {
            r->block = r->whole + at * dtype_size(r->dtype);
        }
        if (i >= inputs) {
            const Instruction *instruction = &program->instructions[i - inputs];
            ScalarCall call = {instruction->op, DT_NONE, r->dtype,  {0},
                               r->block,        count,   e->lasting};
            for (int k = 0; k < scalar_arity(call.op); k++) {
                call.operands[k] = registers[instruction->operands[k]].block;
                call.from = registers[instruction->operands[k]].dtype;
            }
            TRY(scalar_apply(&call));
        } else if (!r->whole && (at == 0 || tensor_count(&e->operands[i]) > 1)) {
            strided_read(&r->layout, &e->operands[i], at, count, r->block);
        }
    }
    for (int i = 0; i < program->result_count; i++) {
        const Register *r = &registers[program->results[i]];
        size_t size = dtype_size(r->dtype);
        if (r->whole != e->results[i].data) {
            memcpy((char *)e->results[i].data + at * size, r->block, count * size);
        }
    }
    return OK;
}

static Status eval_map(Evaluation *e) {
    const Program *program = op_program(e->op);
    int64_t count = tensor_count(&e->results[0]);
    Register *registers = create_registers(e, program, int_min(count, BLOCK));
    for (int64_t at = 0; at < count; at += BLOCK) {
        TRY(at > 0 ? e->poll(e) : OK);
        TRY(eval_block(e, program, registers, at, int_min(count - at, BLOCK)));
    }
    return OK;
}

static double map_cost(const Inference *in) {
    return (double)shape_count(&in->results[0].shape) * op_program(in->op)->instruction_count;
}

static bool is_splat_of(const Value *value, double number) {
    double found;
    return value_is_splat(value, &found) && found == number;
}

// The operand that the op passes through, if it needs no broadcasting.
static Value *passed_operand(const Op *op) {
    ScalarOp scalar = op_scalar(op);
    Value *x = op_operand(op, 0), *y = op_operand(op, op->operand_count - 1);
    double condition;
    switch (scalar) {
    case SCALAR_CAST:
        return x;
    case SCALAR_SELECT:
        return value_is_splat(x, &condition) ? op_operand(op, condition ? 1 : 2) : NULL;
    case SCALAR_MIN:
    case SCALAR_MAX:
        return x == y ? x : NULL;
    case SCALAR_ADD:
    case SCALAR_SUB:
    case SCALAR_MUL:
    case SCALAR_DIV:
    case SCALAR_FLOOR_DIV: {
        double unit = scalar == SCALAR_ADD || scalar == SCALAR_SUB ? 0 : 1;
        bool commutes = scalar == SCALAR_ADD || scalar == SCALAR_MUL;
        return !dtype_is_integer(value_dtype(x))  ? NULL
               : is_splat_of(y, unit)             ? x
               : commutes && is_splat_of(x, unit) ? y
                                                  : NULL;
    }
    default:
        return NULL;
    }
}

static Value *map_identity(const Op *op) {
    Value *passed = passed_operand(op);
    return passed && type_equal(passed->type, op_result(op, 0)->type) ? passed : NULL;
}

const OpDef map_op = {
    .name = "rn.map",
    .flags = OP_WRITES_ROWS,
    .operands = VARIADIC,
    .min_operands = 1,
    .results = VARIADIC,
    .infer = infer_map,
    .eval = eval_map,
    .cost = map_cost,
    .prepare = prepare_map,
    .bind = bind_map,
    .identity = map_identity,
    .facts = map_facts,
};

const OpDef *const map_ops[] = {&map_op, NULL};

ScalarOp op_scalar(const Op *op) {
    if (!op || op_code(op) != OP_MAP) {
        return SCALAR_NONE;
    }
    const Program *program = op_program(op);
    return program_is_one_op(program) ? program->instructions[0].op : SCALAR_NONE;
}

Values build_map(Builder *b, const Program *program, Values inputs) {
    return build_op(b, &map_op, inputs, ATTRS({"program", attr_program(b->arena, program)}),
                    program->result_count);
}

static Value *build_one(Builder *b, ScalarOp op, Values inputs, DType target) {
    int arity = (int)inputs.count;
    build_require(b, arity == scalar_arity(op), "%s takes %d operands", scalar_name(op),
                  scalar_arity(op));
    DType dtypes[3] = {0};
    Instruction instruction = {op};
    for (int i = 0; i < arity; i++) {
        dtypes[i] = value_dtype(inputs.at[i]);
        instruction.operands[i] = i;
    }
    instruction.dtype = scalar_result_type(op, dtypes, target);
    // Shared by all ops of its kind. The first byte keeps the key apart from the folder's.
    _Static_assert(SCALAR_COUNT <= UINT8_MAX, "a scalar op fits a byte");
    uint8_t key[] = {UINT8_MAX, (uint8_t)op, (uint8_t)instruction.dtype};
    TableEntry *entry = table_entry(&b->module->folds, KEY_OF(key));
    if (!entry->value) {
        entry->value =
            (void *)attr_program(b->arena, &(Program){arity, 1, 1, &instruction, &arity});
    }
    return build_value(b, &map_op, inputs, ATTRS({"program", entry->value}));
}

Value *build_unary(Builder *b, ScalarOp op, Value *x) {
    return build_one(b, op, VALUES(x), value_dtype(x));
}

Value *build_binary(Builder *b, ScalarOp op, Value *x, Value *y) {
    return build_one(b, op, VALUES(x, y), DT_NONE);
}

Value *build_select(Builder *b, Value *condition, Value *if_true, Value *if_false) {
    return build_one(b, SCALAR_SELECT, VALUES(condition, if_true, if_false), DT_NONE);
}

Value *build_cast(Builder *b, Value *x, DType dtype) {
    if (value_dtype(x) == dtype && !x->type->quant) {
        return x;
    }
    build_require(b, dtype_is_plain(value_dtype(x)) && dtype_is_plain(dtype),
                  "%s cannot be cast to %s", dtype_name(value_dtype(x)), dtype_name(dtype));
    return build_one(b, SCALAR_CAST, VALUES(x), dtype);
}
