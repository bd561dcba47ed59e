// The opcode of each scalar op, and so which kernel can run a program.
#include "ops/elementwise/map_opcodes.h"

#include "kernels/number.h"
#include "ops/movement/movement.h"

_Static_assert((int)NUMBER_BOOL == DT_BOOL && (int)NUMBER_U64 == DT_U64 &&
                   (int)NUMBER_F64 == DT_F64,
               "kernels number types as the IR does");

#define BOTH(name) [SCALAR_##name] = {MAP_##name, MAP_INT_##name}
#define REAL(name) [SCALAR_##name] = {MAP_##name, MAP_NONE}
#define WHOLE(name) [SCALAR_##name] = {MAP_NONE, MAP_##name}
static const struct {
    MapOpcode real, integer;
} OPCODES[SCALAR_COUNT] = {
    BOTH(ADD),
    BOTH(SUB),
    BOTH(MUL),
    BOTH(DIV),
    BOTH(FLOOR_DIV),
    BOTH(REM),
    BOTH(FLOOR_MOD),
    BOTH(POW),
    BOTH(MIN),
    BOTH(MAX),
    BOTH(EQUAL),
    BOTH(NOT_EQUAL),
    BOTH(LESS),
    BOTH(LESS_EQUAL),
    BOTH(NEG),
    BOTH(ABS),
    BOTH(SIGN),
    WHOLE(AND),
    WHOLE(OR),
    WHOLE(XOR),
    WHOLE(SHIFT_LEFT),
    WHOLE(SHIFT_RIGHT),
    WHOLE(POPCOUNT),
    REAL(ATAN2),
    REAL(SQRT),
    REAL(RSQRT),
    REAL(EXP),
    REAL(EXPM1),
    REAL(LOG),
    REAL(LOG1P),
    REAL(SIN),
    REAL(COS),
    REAL(TAN),
    REAL(ASIN),
    REAL(ACOS),
    REAL(ATAN),
    REAL(SINH),
    REAL(COSH),
    REAL(TANH),
    REAL(ASINH),
    REAL(ACOSH),
    REAL(ATANH),
    REAL(ERF),
    REAL(ERFC),
    REAL(NDTRI),
    REAL(DIGAMMA),
    REAL(LGAMMA),
    REAL(SIGMOID),
    REAL(SOFTPLUS),
    REAL(SWISH),
    REAL(HARD_SWISH),
    REAL(GELU),
    REAL(GELU_TANH),
    [SCALAR_FLOOR] = {MAP_FLOOR, MAP_CAST},
    [SCALAR_CEIL] = {MAP_CEIL, MAP_CAST},
    [SCALAR_ROUND] = {MAP_ROUND, MAP_CAST},
    [SCALAR_NOT] = {MAP_NONE, MAP_INT_NOT},
    [SCALAR_SELECT] = {MAP_SELECT, MAP_SELECT},
    [SCALAR_CAST] = {MAP_CAST, MAP_CAST},
};

DType map_register_dtype(const Op *op, const Program *program, int index) {
    return index < program->input_count ? value_dtype(op_operand(op, index))
                                        : program->instructions[index - program->input_count].dtype;
}

DType map_operand_dtype(const Op *op, const Program *program, const Instruction *instruction) {
    return map_register_dtype(op, program,
                              instruction->operands[scalar_arity(instruction->op) - 1]);
}

MapOpcode map_opcode(ScalarOp op, DType from) {
    return op == SCALAR_NOT && from == DT_BOOL ? MAP_INT_IS_ZERO
           : dtype_is_float(from)              ? OPCODES[op].real
                                               : OPCODES[op].integer;
}

static bool fits_lane(DType dtype) {
    return dtype == DT_F32 || dtype == DT_I32 || (dtype < DT_F16 && dtype_size(dtype) < 4);
}

// Whether the program is short enough for a kernel, and all its values have types that it takes.
static bool fits_kernel(const Op *op, int most_instructions, bool (*takes)(DType)) {
    const Program *program = op_program(op);
    bool fits = program->instruction_count <= most_instructions &&
                program->input_count + program->result_count <= MAP_MAX_OPERANDS;
    for (int i = 0; fits && i < program->input_count + program->instruction_count; i++) {
        fits = takes(map_register_dtype(op, program, i));
    }
    return fits;
}

bool map_runs_on_lanes(const Op *op) {
    const Program *program = op_program(op);
    bool fits = fits_kernel(op, MAP_MAX_INSTRUCTIONS, fits_lane);
    for (int i = 0; fits && i < program->instruction_count; i++) {
        const Instruction *instruction = &program->instructions[i];
        MapOpcode opcode = map_opcode(instruction->op, map_operand_dtype(op, program, instruction));
        fits = opcode != MAP_NONE && opcode <= MAP_CAST;
    }
    return fits;
}

bool map_runs_wide(const Op *op) {
    const Program *program = op_program(op);
    bool fits = fits_kernel(op, WIDE_MAX_STEPS, dtype_is_number);
    for (int i = 0; fits && i < program->instruction_count; i++) {
        const Instruction *instruction = &program->instructions[i];
        DType from = map_operand_dtype(op, program, instruction);
        MapOpcode opcode = map_opcode(instruction->op, from);
        fits = opcode != MAP_NONE && opcode != MAP_INT_IS_ZERO &&
               (opcode < MAP_SIGN || opcode >= MAP_SHIFT_LEFT || map_is_wide_function(opcode));
    }
    // Each step writes at most one result, and the last step one.
    for (int i = 0; fits && i < program->result_count; i++) {
        fits = program->results[i] >= program->input_count &&
               (i == 0 || program->results[i] > program->results[i - 1]);
    }
    return fits && program->results[program->result_count - 1] ==
                       program->input_count + program->instruction_count - 1;
}

// Of the ops that run on lanes, only logic is as quick in a wide program. An op that can fail stays
// alone, so that the fault names it.
unsigned map_joins(const Op *op) {
    const Program *program = op_program(op);
    bool on_lanes = map_runs_on_lanes(op), is_wide = map_runs_wide(op);
    for (int i = 0; is_wide && i < program->instruction_count; i++) {
        const Instruction *instruction = &program->instructions[i];
        DType from = map_operand_dtype(op, program, instruction);
        MapOpcode opcode = map_opcode(instruction->op, from);
        is_wide = on_lanes ? from == DT_BOOL && opcode >= MAP_AND && opcode <= MAP_XOR
                           : opcode <= MAP_CAST;
    }
    return (on_lanes ? MAP_JOINS_LANES : 0) | (is_wide ? MAP_JOINS_WIDE : 0);
}
