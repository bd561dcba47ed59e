// The scalar programs of `rn.map` as text. One op on the inputs in order is written short:
//     #rn.program<add : f32>
//     #rn.program<(r0, r1) r2 = add(r0, r1) : f32, r3 = tanh(r2) : f32 -> r3>
#include "ir/text/syntax.h"

static Instruction parse_opcode(Scanner *s) {
    String word = scan_word(s);
    Instruction instruction = {.op = scalar_find(word)};
    if (instruction.op == SCALAR_NONE) {
        scan_fail(s, word.data, "expected the name of a scalar op");
    }
    return instruction;
}

static DType parse_dtype(Scanner *s) {
    scan_expect(s, ':');
    const char *start = scan_here(s);
    const Type *type = parse_type(s);
    if (type->kind != TYPE_ELEMENT) {
        scan_fail(s, start, "expected an element type");
    }
    return type->dtype;
}

// A register from `first` to `last`.
static int parse_register(Scanner *s, int64_t first, int64_t last) {
    const char *start = scan_here(s);
    scan_expect(s, 'r');
    int64_t number = scan_integer(s);
    if (number < first || number > last) {
        scan_fail(s, start, "registers are numbered in order, and are set before they are used");
    }
    return (int)number;
}

static void parse_long_form(Scanner *s, Program *program) {
    int count = 0;
    for (; scan_list(s, count, ')'); count++) {
        parse_register(s, count, count);
    }
    program->input_count = count;
    ARRAY(Instruction) instructions = {0};
    for (; !scan_take_text(s, "->"); count++) {
        if (instructions.count > 0) {
            scan_expect(s, ',');
        }
        parse_register(s, count, count);
        scan_expect(s, '=');
        Instruction instruction = parse_opcode(s);
        for (int i = 0; i < scalar_arity(instruction.op); i++) {
            scan_expect(s, i == 0 ? '(' : ',');
            instruction.operands[i] = parse_register(s, 0, count - 1);
        }
        scan_expect(s, ')');
        instruction.dtype = parse_dtype(s);
        ARRAY_PUSH(s->arena, instructions, instruction);
    }
    ARRAY(int) results = {0};
    do {
        ARRAY_PUSH(s->arena, results, parse_register(s, 0, count - 1));
    } while (scan_take(s, ','));
    program->instructions = instructions.at;
    program->instruction_count = (int)instructions.count;
    program->results = results.at;
    program->result_count = (int)results.count;
}

static void parse_one_op(Scanner *s, Program *program) {
    Instruction *instruction = NEW(s->arena, Instruction);
    int *result = NEW(s->arena, int);
    *instruction = parse_opcode(s);
    instruction->dtype = parse_dtype(s);
    *result = scalar_arity(instruction->op);
    for (int i = 0; i < *result; i++) {
        instruction->operands[i] = i;
    }
    *program = (Program){*result, 1, 1, instruction, result};
}

const Attr *parse_program(Scanner *s) {
    Program *program = NEW(s->arena, Program);
    scan_expect(s, '<');
    if (scan_take(s, '(')) {
        parse_long_form(s, program);
    } else {
        parse_one_op(s, program);
    }
    scan_expect(s, '>');
    return attr_program(s->arena, program);
}

static void print_register(Text *out, size_t position, int number) {
    print_comma(out, position);
    print_char(out, 'r');
    text_integer(out, number);
}

void print_program(Text *out, const Program *program) {
    text_puts(out, "#rn.program<");
    if (program_is_one_op(program)) {
        const Instruction *only = program->instructions;
        text_printf(out, "%s : %s>", scalar_name(only->op), dtype_word(only->dtype));
        return;
    }
    print_char(out, '(');
    for (int i = 0; i < program->input_count; i++) {
        print_register(out, i, i);
    }
    text_puts(out, ") ");
    for (int i = 0; i < program->instruction_count; i++) {
        const Instruction *instruction = &program->instructions[i];
        print_register(out, i, program->input_count + i);
        text_printf(out, " = %s(", scalar_name(instruction->op));
        for (int j = 0; j < scalar_arity(instruction->op); j++) {
            print_register(out, j, instruction->operands[j]);
        }
        text_printf(out, ") : %s", dtype_word(instruction->dtype));
    }
    text_puts(out, " -> ");
    for (int i = 0; i < program->result_count; i++) {
        print_register(out, i, program->results[i]);
    }
    print_char(out, '>');
}
