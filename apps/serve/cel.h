// A subset of the Common Expression Language, over the names and shapes of a call's inputs.
#pragma once

#include "serve/call.h"

typedef enum CelType {
    CEL_BOOL,
    CEL_INT,
    CEL_STRING,
    CEL_INTS,
    CEL_STRINGS,
    CEL_TENSOR,
    CEL_INPUTS
} CelType;

// A tensor is its input's index.
typedef struct CelValue {
    int64_t number;
    String string;
    const struct CelValue *items;
    size_t count;
    const char *error;
    String missing_input; // where that is the error
    bool is_open;         // it depends on tensors, and there are none yet
} CelValue;

typedef enum CelOp {
    CEL_LITERAL,
    CEL_LIST,
    CEL_VARIABLE,
    CEL_ALL_INPUTS,
    CEL_SIGNATURE,
    CEL_SHAPE,
    CEL_DTYPE,
    CEL_ELEMENTS,
    CEL_INDEX,
    CEL_SIZE,
    CEL_TO_STRING,
    CEL_NOT,
    CEL_CHOICE,
    CEL_ALL,
    CEL_EXISTS,
    CEL_OR,
    CEL_AND,
    CEL_EQUAL,
    CEL_UNEQUAL,
    CEL_AT_MOST,
    CEL_AT_LEAST,
    CEL_LESS,
    CEL_MORE,
    CEL_IN,
    CEL_ADD,
    CEL_SUB,
    CEL_MUL,
    CEL_DIV,
    CEL_REM,
} CelOp;

typedef struct Cel {
    CelOp op;
    CelType type;
    const struct Cel *a, *b, *c; // a list is `a`, followed by the list `b`
    CelValue value;              // of a literal; `number` is also the slot of a variable
} Cel;

enum { CEL_MAX_VARIABLES = 3 };

// Parses and checks the types. Unwinds on a fault.
const Cel *cel_parse(Arena *arena, const char *source, CelType wanted);
// `error` is set where the expression has no value for this call.
CelValue cel_evaluate(const Cel *expression, Call *call);
// An input that the signature lacks, and for want of which no call to it can meet the condition.
// Empty where there is none, or where only a call can tell.
String cel_missing_input(Arena *arena, const Cel *condition, const rn_signature *signature);
