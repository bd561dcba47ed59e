// The scalar programs that `rn.map` runs on each element.
#pragma once

#include "ir/dtype.h"

// ROW(code, name, operands). Meanings are those of TensorFlow's CPU kernels. Operands have one
// type, and so has the result, except where a comment says otherwise.
#define SCALAR_OPS(ROW)                                                                            \
    ROW(ADD, add, 2) /* joins strings */                                                           \
    ROW(SUB, sub, 2)                                                                               \
    ROW(MUL, mul, 2)                                                                               \
    ROW(DIV, div, 2) /* truncates integers; an integer zero divisor is a fault */                  \
    ROW(FLOOR_DIV, floor_div, 2)                                                                   \
    ROW(REM, rem, 2) /* takes the dividend's sign */                                               \
    ROW(FLOOR_MOD, floor_mod, 2)                                                                   \
    ROW(POW, pow, 2)                                                                               \
    ROW(MIN, min, 2) /* NaN wins */                                                                \
    ROW(MAX, max, 2)                                                                               \
    ROW(ATAN2, atan2, 2)                                                                           \
    ROW(NEXT_AFTER, next_after, 2)                                                                 \
    ROW(IGAMMA, igamma, 2)                                                                         \
    ROW(IGAMMAC, igammac, 2)                                                                       \
    ROW(ZETA, zeta, 2)                                                                             \
    ROW(AND, and, 2) /* these four: bool, or bitwise */                                            \
    ROW(OR, or, 2)                                                                                 \
    ROW(XOR, xor, 2)                                                                               \
    ROW(NOT, not, 1)                                                                               \
    ROW(SHIFT_LEFT, shift_left, 2)                                                                 \
    ROW(SHIFT_RIGHT, shift_right, 2)                                                               \
    ROW(POPCOUNT, popcount, 1)                                                                     \
    ROW(EQUAL, equal, 2) /* these four give bool */                                                \
    ROW(NOT_EQUAL, not_equal, 2)                                                                   \
    ROW(LESS, less, 2)                                                                             \
    ROW(LESS_EQUAL, less_equal, 2)                                                                 \
    ROW(SELECT, select, 3) /* a bool, then two of any type */                                      \
    ROW(CAST, cast, 1)     /* to the instruction's type */                                         \
    ROW(NEG, neg, 1)                                                                               \
    ROW(ABS, abs, 1) /* of a complex number: real */                                               \
    ROW(SIGN, sign, 1)                                                                             \
    ROW(FLOOR, floor, 1)                                                                           \
    ROW(CEIL, ceil, 1)                                                                             \
    ROW(ROUND, round, 1) /* ties to even */                                                        \
    ROW(SQRT, sqrt, 1)                                                                             \
    ROW(RSQRT, rsqrt, 1)                                                                           \
    ROW(EXP, exp, 1)                                                                               \
    ROW(EXPM1, expm1, 1)                                                                           \
    ROW(LOG, log, 1)                                                                               \
    ROW(LOG1P, log1p, 1)                                                                           \
    ROW(SIN, sin, 1)                                                                               \
    ROW(COS, cos, 1)                                                                               \
    ROW(TAN, tan, 1)                                                                               \
    ROW(ASIN, asin, 1)                                                                             \
    ROW(ACOS, acos, 1)                                                                             \
    ROW(ATAN, atan, 1)                                                                             \
    ROW(SINH, sinh, 1)                                                                             \
    ROW(COSH, cosh, 1)                                                                             \
    ROW(TANH, tanh, 1)                                                                             \
    ROW(ASINH, asinh, 1)                                                                           \
    ROW(ACOSH, acosh, 1)                                                                           \
    ROW(ATANH, atanh, 1)                                                                           \
    ROW(ERF, erf, 1)                                                                               \
    ROW(ERFC, erfc, 1)                                                                             \
    ROW(NDTRI, ndtri, 1)                                                                           \
    ROW(LGAMMA, lgamma, 1)                                                                         \
    ROW(DIGAMMA, digamma, 1)                                                                       \
    ROW(SIGMOID, sigmoid, 1)                                                                       \
    ROW(SOFTPLUS, softplus, 1)                                                                     \
    ROW(SWISH, swish, 1)           /* x * sigmoid(x) */                                            \
    ROW(HARD_SWISH, hard_swish, 1) /* x * min(max(x + 3, 0), 6) / 6 */                             \
    ROW(GELU, gelu, 1)             /* x * (1 + erf(x / sqrt(2))) / 2 */                            \
    ROW(GELU_TANH, gelu_tanh, 1)                                                                   \
    ROW(COMPLEX, complex, 2) /* from two reals */                                                  \
    ROW(REAL, real, 1)                                                                             \
    ROW(IMAG, imag, 1)

typedef enum ScalarOp {
    SCALAR_NONE,
#define ROW(code, name, operands) SCALAR_##code,
    SCALAR_OPS(ROW)
#undef ROW
        SCALAR_COUNT
} ScalarOp;

const char *scalar_name(ScalarOp op);
int scalar_arity(ScalarOp op);
// SCALAR_NONE for an unknown name.
ScalarOp scalar_find(String name);

typedef struct Instruction {
    ScalarOp op;
    DType dtype; // of the result
    int operands[3];
} Instruction;

// Registers are numbered once each: the inputs, then one for each instruction.
typedef struct Program {
    int input_count, instruction_count, result_count;
    const Instruction *instructions;
    const int *results; // registers
} Program;

bool program_equal(const Program *a, const Program *b);
// Whether it is one instruction on its inputs, in their order.
bool program_is_one_op(const Program *program);
