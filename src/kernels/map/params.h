// The parameters of the elementwise kernels.
//
// `map` is an accumulator machine: a block of 32-bit lanes stays in vector registers while a short
// program runs over it. `map_wide` runs a few ops on integers or floats of any width.
#pragma once

#include <stdint.h>

enum {
    MAP_MAX_RANK = 8,
    MAP_MAX_OPERANDS = 24, // inputs and results
    MAP_MAX_SLOTS = 96,    // those, and temporaries
    MAP_BLOCK = 128,       // elements in the machine's block, at most
    MAP_UPRIGHT_ROWS = 4,
    MAP_RUN = 1024, // elements in a task, at most, where any operand is staged
};

// `a` and `b` are a step's slots. Bools are lanes of 0 or 1.
typedef enum MapOpcode {
    MAP_NONE,
    MAP_LOAD,
    MAP_LOAD_I8,
    MAP_LOAD_U8,
    MAP_LOAD_I16,
    MAP_LOAD_U16,
    MAP_STORE,
    MAP_STORE_8,
    MAP_STORE_16,
    MAP_SELECT,  // accumulator ? a : b
    MAP_KEEP_IF, // a ? accumulator : b
    // On floats.
    MAP_ADD,
    MAP_SUB,
    MAP_SUB_FROM,
    MAP_MUL,
    MAP_MUL_ADD, // rounds twice
    MAP_DIV,
    MAP_DIV_INTO,
    MAP_MIN,
    MAP_MAX,
    MAP_MIN_NUMBER, // where `a` holds no NaN
    MAP_MAX_NUMBER,
    MAP_CLAMP, // the greater of `a`, then the lesser of `b`, which hold no NaN
    MAP_EQUAL,
    MAP_NOT_EQUAL,
    MAP_LESS,
    MAP_LESS_EQUAL,
    MAP_NEG,
    MAP_ABS,
    MAP_TO_INT,
    MAP_TO_BOOL,
    MAP_SIGMOID,
    MAP_TANH,
    // On integers.
    MAP_INT_ADD,
    MAP_INT_SUB,
    MAP_INT_MUL,
    MAP_INT_MIN,
    MAP_INT_MAX,
    MAP_INT_EQUAL,
    MAP_INT_NOT_EQUAL,
    MAP_INT_LESS,
    MAP_INT_LESS_EQUAL,
    MAP_AND,
    MAP_OR,
    MAP_XOR,
    MAP_INT_NOT,
    MAP_INT_IS_ZERO,
    MAP_INT_TO_BOOL,
    MAP_INT_TO_FLOAT,
    MAP_WRAP_SIGNED, // drops `b` high bits
    MAP_WRAP_UNSIGNED,
    // Functions that run outside the registers.
    MAP_INT_NEG,
    MAP_INT_ABS,
    MAP_INT_SIGN,
    MAP_SIGN,
    MAP_FLOOR,
    MAP_CEIL,
    MAP_ROUND,
    MAP_SQRT,
    MAP_RSQRT,
    MAP_EXP,
    MAP_EXPM1,
    MAP_LOG,
    MAP_LOG1P,
    MAP_SIN,
    MAP_COS,
    MAP_TAN,
    MAP_ASIN,
    MAP_ACOS,
    MAP_ATAN,
    MAP_SINH,
    MAP_COSH,
    MAP_ASINH,
    MAP_ACOSH,
    MAP_ATANH,
    MAP_ERF,
    MAP_ERFC,
    MAP_NDTRI,
    MAP_DIGAMMA,
    MAP_LGAMMA,
    MAP_SOFTPLUS,
    MAP_SWISH,
    MAP_HARD_SWISH,
    MAP_GELU,
    MAP_GELU_TANH,
    MAP_POW,
    MAP_ATAN2,
    MAP_REM,
    MAP_FLOOR_MOD,
    MAP_FLOOR_DIV,
    MAP_SHIFT_LEFT, // by at most `b`
    MAP_SHIFT_RIGHT,
    MAP_POPCOUNT, // up to bit `b`
    // For `map_wide` alone.
    MAP_CAST,
    MAP_INT_DIV,
    MAP_INT_FLOOR_DIV,
    MAP_INT_REM,
    MAP_INT_FLOOR_MOD,
    MAP_INT_POW,
} MapOpcode;

// The functions of float64 that `map_wide` has.
static inline int map_is_wide_function(MapOpcode opcode) {
    return opcode == MAP_SIGMOID || opcode == MAP_TANH || opcode == MAP_SOFTPLUS ||
           opcode == MAP_SWISH || (opcode >= MAP_SIGN && opcode <= MAP_LOG1P) ||
           (opcode >= MAP_REM && opcode <= MAP_FLOOR_DIV);
}

typedef struct MapStep {
    int32_t opcode, a, b;
} MapStep;

// A step of `map_wide`. Values are numbered once each: the inputs, then one for each step.
typedef struct WideStep {
    int32_t opcode;
    int32_t from, to;  // the Number of the last operand, and of the value
    int32_t values[3]; // x, y, and the condition of a select
    int32_t result;    // the slot that the value also goes to, or 0
} WideStep;

// A value that `map_wide` holds between steps takes so many temporaries.
enum { WIDE_MAX_STEPS = 8, WIDE_TEMPORARIES = 2 };

// How a run of elements reaches an operand.
typedef enum MapAccess {
    MAP_DIRECT,  // where it lies
    MAP_UNIFORM, // one element stands for all
    MAP_STAGED,  // through a dense copy in scratch
} MapAccess;

typedef struct MapOperand {
    int32_t access, element_size;
    int32_t widens; // a uniform operand of 1 or 2 bytes to lanes: 1 with zeros, -1 with its sign
    int32_t strides[MAP_MAX_RANK]; // in elements
} MapOperand;

// Buffers: the operands, inputs first. A task is a run: `run_rows` of the last axis but one by
// `run_columns` of the last. Scratch holds MAP_BLOCK lanes for each temporary, and for each
// uniform operand; and MAP_RUN elements for each staged one.
typedef struct MapParams {
    int32_t input_count, operand_count, slot_count, step_count;
    int32_t is_flat; // one row and nothing staged, so that runs may be joined
    // A run is MAP_UPRIGHT_ROWS rows, and a block takes two vectors of each. An operand is then
    // uniform if each of its rows is.
    int32_t is_upright;
    int32_t run_rows, run_columns;
    int32_t rank; // at least 2
    int32_t dims[MAP_MAX_RANK];
    // There follow `operand_count` MapOperands, then the MapSteps or WideSteps.
} MapParams;
