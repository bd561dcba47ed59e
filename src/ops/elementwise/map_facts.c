// Follows partly known small integers through a map, so that arithmetic on sizes stays symbolic.
#include "ops/elementwise/map.h"
#include "ops/elementwise/scalar.h"
#include "ops/movement/strided.h"

// Longer programs come only from fusion, after which nothing needs facts.
enum { MAX_REGISTERS = 16 };

static Size compare_sizes(Symbols *symbols, ScalarOp op, Size x, Size y) {
    // Facts about int32 and int64 are exact, so the difference tells their order.
    Size gap = size_sub(symbols, y, x);
    bool known = size_is_known(gap);
    bool x_natural = size_is_nonnegative(symbols, x), y_natural = size_is_nonnegative(symbols, y);
    bool equal = size_same(x, y) || gap == 0;
    bool less = (known && gap > 0) || (y_natural && size_is_known(x) && x < 0);
    bool greater = (known && gap < 0) || (x_natural && size_is_known(y) && y < 0);
    if (!equal && !less && !greater) {
        return op == SCALAR_LESS && x_natural && y == 0         ? 0
               : op == SCALAR_LESS_EQUAL && y_natural && x == 0 ? 1
                                                                : SIZE_UNKNOWN;
    }
    return op == SCALAR_EQUAL       ? equal
           : op == SCALAR_NOT_EQUAL ? !equal
           : op == SCALAR_LESS      ? less
                                    : !greater;
}

static Size apply_symbolic(Symbols *symbols, ScalarOp op, Size x, Size y) {
    bool positive_divisor = size_is_nonnegative(symbols, y) && y != 0;
    bool floors = op == SCALAR_FLOOR_DIV || op == SCALAR_FLOOR_MOD;
    bool divides = positive_divisor && (floors || size_is_nonnegative(symbols, x));
    switch (op) {
    case SCALAR_ADD:
        return size_add(symbols, x, y);
    case SCALAR_SUB:
        return size_sub(symbols, x, y);
    case SCALAR_MUL:
        return size_mul(symbols, x, y);
    case SCALAR_DIV:
    case SCALAR_FLOOR_DIV:
        return divides ? size_floor_div(symbols, x, y) : SIZE_UNKNOWN;
    case SCALAR_REM:
    case SCALAR_FLOOR_MOD:
        return divides ? size_sub(symbols, x, size_mul(symbols, size_floor_div(symbols, x, y), y))
                       : SIZE_UNKNOWN;
    case SCALAR_MIN:
        return size_min(symbols, x, y);
    case SCALAR_MAX:
        return size_max(symbols, x, y);
    case SCALAR_NEG:
        return size_sub(symbols, 0, x);
    case SCALAR_ABS:
        return size_is_nonnegative(symbols, x) ? x : SIZE_UNKNOWN;
    case SCALAR_CAST:
        return x;
    case SCALAR_EQUAL:
    case SCALAR_NOT_EQUAL:
    case SCALAR_LESS:
    case SCALAR_LESS_EQUAL:
        return compare_sizes(symbols, op, x, y);
    default:
        return SIZE_UNKNOWN;
    }
}

static Size apply_known(const Instruction *instruction, DType from, Size x, Size y) {
    int64_t operands[2], out, result;
    scalar_cast(DT_I64, &x, from, &operands[0], 1);
    scalar_cast(DT_I64, &y, from, &operands[1], 1);
    Status status = scalar_apply(&(ScalarCall){
        instruction->op, from, instruction->dtype, {&operands[0], &operands[1]}, &out, 1});
    if (status) {
        rn_status_free(status); // the op reports it when it runs
        return SIZE_UNKNOWN;
    }
    scalar_cast(instruction->dtype, &out, DT_I64, &result, 1);
    return size_is_known(result) ? result : SIZE_UNKNOWN;
}

static bool holds_sizes(DType dtype) {
    return dtype == DT_I32 || dtype == DT_I64;
}

static Size apply(Symbols *symbols, const Instruction *instruction, const Size *values,
                  const DType *dtypes) {
    ScalarOp op = instruction->op;
    int last = instruction->operands[scalar_arity(op) - 1];
    Size x = values[instruction->operands[0]], y = values[last];
    if (dtypes[last] >= DT_F16 || instruction->dtype >= DT_F16) {
        return SIZE_UNKNOWN;
    }
    if (op == SCALAR_SELECT) {
        Size if_true = values[instruction->operands[1]];
        return size_is_known(x) || if_true == y ? (x ? if_true : y) : SIZE_UNKNOWN;
    }
    if (size_is_known(x) && size_is_known(y)) {
        return apply_known(instruction, dtypes[last], x, y);
    }
    bool exact =
        holds_sizes(dtypes[last]) && (op != SCALAR_CAST || holds_sizes(instruction->dtype));
    return exact && symbols ? apply_symbolic(symbols, op, x, y) : SIZE_UNKNOWN;
}

void map_facts(const Inference *in, Size *facts) {
    const Program *program = op_program(in->op);
    const Shape *shape = &in->results[0].shape;
    int inputs = program->input_count;
    if (inputs + program->instruction_count > MAX_REGISTERS) {
        return;
    }
    Size values[MAX_REGISTERS];
    DType dtypes[MAX_REGISTERS];
    for (int64_t at = 0; at < shape_count(shape); at++) {
        for (int i = 0; i < inputs; i++) {
            dtypes[i] = in->operands[i]->dtype;
            values[i] = SIZE_UNKNOWN;
            if (in->facts[i]) {
                Strided layout = strided_broadcast(&in->operands[i]->shape, shape);
                values[i] = in->facts[i][strided_offset(&layout, at)];
            }
        }
        for (int i = 0; i < program->instruction_count; i++) {
            values[inputs + i] = apply(in->symbols, &program->instructions[i], values, dtypes);
            dtypes[inputs + i] = program->instructions[i].dtype;
        }
        facts[at] = values[program->results[0]];
    }
}
