// Code generation for the elementwise kernels. On the accumulator machine each expression is
// computed depth first, and a value goes to a temporary only if it is needed after it leaves the
// accumulator. The wide kernel takes a program much as it is.
#include "ops/elementwise/map_code.h"

#include "ops/build.h"

#include <math.h>

enum { MAX_REGISTERS = MAP_MAX_OPERANDS + MAP_MAX_INSTRUCTIONS, NOWHERE = -1 };

typedef struct Coder {
    const Op *op;
    const Program *program;
    MapCode *code;
    MapStep steps[MAP_MAX_STEPS];
    int held; // the register in the accumulator
    int uses[MAX_REGISTERS], slots[MAX_REGISTERS];
    bool computed[MAX_REGISTERS], taken[MAP_MAX_SLOTS];
} Coder;

static void emit(Coder *c, MapOpcode opcode, int a, int b) {
    MapStep *last = c->code->step_count ? &c->steps[c->code->step_count - 1] : NULL;
    if (opcode == MAP_ADD && last && last->opcode == MAP_MUL) {
        *last = (MapStep){MAP_MUL_ADD, last->a, a};
    } else if (opcode == MAP_MIN_NUMBER && last && last->opcode == MAP_MAX_NUMBER) {
        *last = (MapStep){MAP_CLAMP, last->a, a};
    } else {
        c->steps[c->code->step_count++] = (MapStep){opcode, a, b};
    }
    c->code->cycles += opcode >= MAP_POW                                                   ? 40
                       : opcode >= MAP_SQRT || opcode == MAP_SIGMOID || opcode == MAP_TANH ? 8
                                                                                           : 1;
}

// Puts the accumulator in a temporary, unless its value is somewhere already or not needed.
static void save(Coder *c) {
    if (c->held == NOWHERE || c->uses[c->held] == 0 || c->slots[c->held] != NOWHERE) {
        return;
    }
    int slot = c->program->input_count + c->program->result_count;
    while (c->taken[slot]) {
        slot++;
    }
    c->taken[slot] = true;
    c->slots[c->held] = slot;
    c->code->slot_count = slot < c->code->slot_count ? c->code->slot_count : slot + 1;
    emit(c, MAP_STORE, slot, 0);
}

static void load(Coder *c, int index) {
    if (c->held == index) {
        return;
    }
    save(c);
    DType dtype = map_register_dtype(c->op, c->program, index);
    if (c->slots[index] != NOWHERE) {
        emit(c, MAP_LOAD, c->slots[index], 0);
    } else {
        emit(c, (dtype_size(dtype) == 1 ? MAP_LOAD_I8 : MAP_LOAD_I16) + !dtype_is_signed(dtype),
             index, 0);
    }
    c->held = index;
}

// A temporary is free again after its last use.
static void release(Coder *c, int index) {
    if (c->uses[index] == 0 && c->slots[index] != NOWHERE) {
        c->taken[c->slots[index]] = false;
    }
}

// Brings an integer lane back into the range of its type.
static void emit_wrap(Coder *c, DType dtype) {
    if (dtype == DT_BOOL) {
        emit(c, MAP_INT_TO_BOOL, 0, 0);
    } else if (dtype_size(dtype) < 4) {
        emit(c, dtype_is_signed(dtype) ? MAP_WRAP_SIGNED : MAP_WRAP_UNSIGNED, 0,
             32 - 8 * (int)dtype_size(dtype));
    }
}

static void emit_cast(Coder *c, DType from, DType to) {
    if (from == to) {
        return;
    }
    if (to == DT_F32 || (from == DT_F32 && to == DT_BOOL)) {
        emit(c, to == DT_F32 ? MAP_INT_TO_FLOAT : MAP_TO_BOOL, 0, 0);
        return;
    }
    if (from == DT_F32) {
        emit(c, MAP_TO_INT, 0, 0);
    }
    emit_wrap(c, to);
}

// The opcode for the operands the other way round, or MAP_NONE.
static MapOpcode reversed(ScalarOp op, MapOpcode opcode) {
    bool commutes = op == SCALAR_ADD || op == SCALAR_MUL || op == SCALAR_MIN || op == SCALAR_MAX ||
                    op == SCALAR_AND || op == SCALAR_OR || op == SCALAR_XOR || op == SCALAR_EQUAL ||
                    op == SCALAR_NOT_EQUAL;
    return commutes            ? opcode
           : opcode == MAP_SUB ? MAP_SUB_FROM
           : opcode == MAP_DIV ? MAP_DIV_INTO
                               : MAP_NONE;
}

static bool is_number(const Coder *c, int index) {
    double number;
    return index < c->program->input_count && value_is_splat(op_operand(c->op, index), &number) &&
           !isnan(number);
}

static void emit_instruction(Coder *c, const Instruction *instruction) {
    DType from = map_operand_dtype(c->op, c->program, instruction);
    MapOpcode opcode = map_opcode(instruction->op, from);
    int arity = scalar_arity(instruction->op), operands[3], slots[3] = {0};
    memcpy(operands, instruction->operands, sizeof operands);
    if (arity == 2 && c->held == operands[1] && reversed(instruction->op, opcode)) {
        opcode = reversed(instruction->op, opcode);
        operands[1] = operands[0];
        operands[0] = c->held;
    }
    if (arity == 3 && c->held == operands[1] && c->slots[operands[0]] != NOWHERE) {
        opcode = MAP_KEEP_IF;
        operands[1] = operands[0];
        operands[0] = c->held;
    }
    for (int i = 1; i < arity; i++) {
        if (c->slots[operands[i]] == NOWHERE) {
            load(c, operands[i]);
            save(c);
        }
        slots[i] = c->slots[operands[i]];
    }
    load(c, operands[0]);
    for (int i = 0; i < arity; i++) {
        c->uses[operands[i]]--;
    }
    save(c);
    if (opcode == MAP_CAST) {
        emit_cast(c, from, instruction->dtype);
    } else if ((opcode == MAP_MIN || opcode == MAP_MAX) && is_number(c, operands[1])) {
        emit(c, opcode == MAP_MIN ? MAP_MIN_NUMBER : MAP_MAX_NUMBER, slots[1], 0);
    } else if (opcode >= MAP_SHIFT_LEFT) {
        emit(c, opcode, slots[1], 8 * (int)dtype_size(from) - 1);
    } else {
        emit(c, opcode, slots[1], slots[2]);
    }
    if ((opcode >= MAP_INT_ADD && opcode <= MAP_INT_MUL) || opcode == MAP_INT_NOT ||
        opcode == MAP_INT_NEG || opcode == MAP_INT_ABS || opcode == MAP_SHIFT_LEFT) {
        emit_wrap(c, instruction->dtype);
    }
    for (int i = 0; i < arity; i++) {
        release(c, operands[i]);
    }
}

static void store_results(Coder *c, int index) {
    const Program *program = c->program;
    for (int result = 0; result < program->result_count; result++) {
        if (program->results[result] != index) {
            continue;
        }
        load(c, index);
        size_t size = dtype_size(map_register_dtype(c->op, program, index));
        // A narrow store drops the high bits by itself.
        MapStep last = c->steps[c->code->step_count - 1];
        bool wraps = last.opcode == MAP_WRAP_SIGNED || last.opcode == MAP_WRAP_UNSIGNED;
        c->code->step_count -= wraps && c->uses[index] == 1 && last.b == 32 - 8 * (int)size;
        emit(c,
             size == 4   ? MAP_STORE
             : size == 2 ? MAP_STORE_16
                         : MAP_STORE_8,
             program->input_count + result, 0);
        c->uses[index]--;
        release(c, index);
        for (int input = 0; input < program->input_count; input++) {
            c->code->may_overwrite[result] |= (uint32_t)(c->uses[input] == 0) << input;
        }
    }
}

static void compute(Coder *c, int index) {
    if (c->computed[index]) {
        return;
    }
    c->computed[index] = true;
    if (index >= c->program->input_count) {
        const Instruction *instruction = &c->program->instructions[index - c->program->input_count];
        for (int i = scalar_arity(instruction->op) - 1; i >= 0; i--) {
            int operand = instruction->operands[i];
            compute(c, operand);
            // A narrow input is widened now, so that it does not displace the first operand later.
            if (i > 0 && c->slots[operand] == NOWHERE) {
                load(c, operand);
            }
        }
        emit_instruction(c, instruction);
        c->held = index;
    }
    store_results(c, index);
}

static void count_uses(Coder *c) {
    const Program *program = c->program;
    for (int i = 0; i < program->result_count; i++) {
        c->uses[program->results[i]]++;
    }
    for (int i = program->instruction_count - 1; i >= 0; i--) {
        const Instruction *instruction = &program->instructions[i];
        for (int k = 0; c->uses[program->input_count + i] && k < scalar_arity(instruction->op);
             k++) {
            c->uses[instruction->operands[k]]++;
        }
    }
}

static const MapCode *translate_lanes(Arena *arena, const Op *op, const Program *program) {
    Coder c = {op, program, NEW(arena, MapCode), .held = NOWHERE};
    *c.code = (MapCode){KERNEL_map, .slot_count = program->input_count + program->result_count};
    for (int i = 0; i < program->input_count + program->instruction_count; i++) {
        bool is_input = i < program->input_count;
        bool is_narrow = dtype_size(map_register_dtype(op, program, i)) < 4;
        bool widens = is_input && is_narrow && shape_count(value_shape(op_operand(op, i))) == 1;
        c.code->widened |= widens ? 1u << i : 0;
        c.slots[i] = is_input && (!is_narrow || widens) ? i : NOWHERE;
    }
    count_uses(&c);
    for (int i = 0; i < program->result_count; i++) {
        compute(&c, program->results[i]);
    }
    c.code->step_size = sizeof(MapStep);
    c.code->steps = arena_copy(arena, c.steps, c.code->step_count * sizeof(MapStep));
    return c.code;
}

static const MapCode *translate_wide(Arena *arena, const Op *op, const Program *program) {
    int count = program->instruction_count;
    WideStep *steps = NEW_ARRAY(arena, WideStep, count);
    MapCode *code = NEW(arena, MapCode);
    *code = (MapCode){KERNEL_map_wide, count,
                      program->input_count + program->result_count + (count - 1) * WIDE_TEMPORARIES,
                      steps, sizeof *steps};
    for (int i = 0; i < count; i++) {
        const Instruction *instruction = &program->instructions[i];
        const int *operands = instruction->operands;
        int last = scalar_arity(instruction->op) - 1;
        DType from = map_operand_dtype(op, program, instruction);
        MapOpcode opcode = map_opcode(instruction->op, from);
        steps[i] = (WideStep){opcode,
                              from,
                              instruction->dtype,
                              {operands[last > 0 ? last - 1 : 0], operands[last], operands[0]}};
        code->cycles += opcode > MAP_CAST || map_is_wide_function(opcode) ? 80 : 16;
    }
    for (int i = 0; i < program->result_count; i++) {
        steps[program->results[i] - program->input_count].result = program->input_count + i;
    }
    code->may_overwrite[program->result_count - 1] = UINT32_MAX;
    return code;
}

const MapCode *map_translate(Arena *arena, const Op *op) {
    return map_runs_on_lanes(op) ? translate_lanes(arena, op, op_program(op))
           : map_runs_wide(op)   ? translate_wide(arena, op, op_program(op))
                                 : NULL;
}
