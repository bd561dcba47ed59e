// The facts of LiteRT's schema, for reading and writing: field slots, types, builtins and options.
#pragma once

#include "ir/dtype.h"

#define TFLITE_IDENTIFIER "TFL3"
enum { TFLITE_VERSION = 3 };

// The slots of each table's fields.
enum {
    TFL_MODEL_VERSION,
    TFL_MODEL_CODES,
    TFL_MODEL_SUBGRAPHS,
    TFL_MODEL_DESCRIPTION,
    TFL_MODEL_BUFFERS,
    TFL_MODEL_METADATA = 6,
    TFL_MODEL_SIGNATURES,
};
enum { TFL_CODE_OLD_BUILTIN, TFL_CODE_CUSTOM, TFL_CODE_VERSION, TFL_CODE_BUILTIN };
enum { TFL_GRAPH_TENSORS, TFL_GRAPH_INPUTS, TFL_GRAPH_OUTPUTS, TFL_GRAPH_OPS, TFL_GRAPH_NAME };
enum {
    TFL_TENSOR_SHAPE,
    TFL_TENSOR_TYPE,
    TFL_TENSOR_BUFFER,
    TFL_TENSOR_NAME,
    TFL_TENSOR_QUANTIZATION,
    TFL_TENSOR_IS_VARIABLE,
    TFL_TENSOR_SPARSITY,
    TFL_TENSOR_SHAPE_SIGNATURE,
    TFL_TENSOR_HAS_RANK,
    TFL_TENSOR_EXTERNAL_BUFFER = 10,
};
enum {
    TFL_QUANT_SCALES = 2,
    TFL_QUANT_ZERO_POINTS,
    TFL_QUANT_DETAILS_TYPE,
    TFL_QUANT_AXIS = 6,
};
enum {
    TFL_OP_CODE_INDEX,
    TFL_OP_INPUTS,
    TFL_OP_OUTPUTS,
    TFL_OP_OPTIONS_TYPE,
    TFL_OP_OPTIONS,
    TFL_OP_CUSTOM_OPTIONS,
    TFL_OP_INTERMEDIATES = 8,
    TFL_OP_LARGE_OPTIONS_OFFSET,
    TFL_OP_LARGE_OPTIONS_SIZE,
    TFL_OP_OPTIONS2_TYPE,
    TFL_OP_OPTIONS2,
};
enum { TFL_BUFFER_DATA, TFL_BUFFER_OFFSET, TFL_BUFFER_SIZE };
enum { TFL_METADATA_NAME, TFL_METADATA_BUFFER };
enum { TFL_SIGNATURE_INPUTS, TFL_SIGNATURE_OUTPUTS, TFL_SIGNATURE_KEY, TFL_SIGNATURE_GRAPH = 4 };
enum { TFL_MAP_NAME, TFL_MAP_TENSOR };

// The builtins that are more to a reader than an op with attributes.
enum {
    TFL_CALL = 31,
    TFL_CUSTOM = 32,
    TFL_IF = 118,
    TFL_WHILE = 119,
    TFL_CALL_ONCE = 129,
    TFL_HASHTABLE = 136,
    TFL_HASHTABLE_FIND,
    TFL_HASHTABLE_IMPORT,
    TFL_HASHTABLE_SIZE,
    TFL_VAR_HANDLE = 142,
    TFL_READ_VARIABLE = 143,
    TFL_ASSIGN_VARIABLE = 144,
    TFL_COMPOSITE = 206,
};

// Two values to a byte, the first in the low half. In the IR it is DT_I8 with Quant.bits of 4.
enum { TFL_TYPE_INT4 = 17 };
// DT_NONE for an unknown code.
DType tflite_dtype(int64_t code);

typedef enum OptionKind {
    OPTION_BOOL,
    OPTION_INT,
    OPTION_LONG,
    OPTION_FLOAT,
    OPTION_CHOICE, // a byte; its attribute is a string from `choices`
    OPTION_DTYPE,  // a byte
    OPTION_INTS,
    OPTION_FLOATS,
    OPTION_STRING,
} OptionKind;

// One field of an options table.
typedef struct BuiltinOption {
    const char *name; // of the attribute; NULL ends a list
    int slot;
    OptionKind kind;
    int fallback;
    const char *const *choices; // end with NULL
} BuiltinOption;

typedef struct Builtin {
    const char *name;             // of the op, as in LiteRT's MLIR dialect
    int options_type;             // in the union BuiltinOptions; negated, in BuiltinOptions2
    const BuiltinOption *options; // may be NULL
} Builtin;

// NULL for an unknown code.
const Builtin *tflite_builtin(int64_t code);
// -1 for an unknown name.
int tflite_builtin_code(const char *name);

// The attributes that hold the types of an integer LSTM's five intermediate tensors.
enum { TFL_LSTM_INTERMEDIATES = 5 };
extern const char *const tflite_lstm_intermediates[TFL_LSTM_INTERMEDIATES];
