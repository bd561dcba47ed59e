// What the parts of the .tflite reader share. Faults unwind.
#pragma once

#include "formats/format.h"
#include "formats/tflite/flatbuffer.h"
#include "formats/tflite/schema.h"

#define REJECT(code, ...) status_unwind(fail(code, __VA_ARGS__))

// A tensor of the file, read when it is first used.
typedef struct FileTensor {
    const char *name;
    const Type *type;   // with the shape that the file stores
    Shape signature;    // with its free sizes; of unknown rank where the file does not know
    Constant *constant; // NULL where it has no data
    bool is_variable;
} FileTensor;

typedef struct Subgraph {
    int index;
    FlatVector tensor_tables, inputs, outputs, operators;
    FileTensor **tensors;
    bool is_initializer; // a CALL_ONCE has named it
} Subgraph;

typedef struct Variable {
    const char *name;
    Op *global;
    const Type *type; // fits every use so far
    ARRAY(Op *) reads;
} Variable;

typedef struct Reader {
    const Source *source;
    const File *file;
    Module *module;
    Arena *arena, *scratch; // the module's, and one that lasts while the file is read
    FlatTable model;
    FlatVector graph_tables;
    Subgraph **graphs;
    Table variables;
    ARRAY(Subgraph *) initializers;
    const char *tensor_label, *op_label; // what is being read, for messages
    int64_t budget;                      // of ops and tensors: subgraphs may be inlined many times
} Reader;

// What a tensor stands for in one copy of a subgraph.
typedef struct Slot {
    Value *value;
    Variable *variable; // in place of a value, for a variable's handle
} Slot;

// One copy of a subgraph, as it is built.
typedef struct Frame {
    Reader *reader;
    Subgraph *graph;
    Block *block;
    Slot *slots;
    int depth;
} Frame;

// ---- graph.c ----

Subgraph *reader_graph(Reader *reader, int64_t index);
const FileTensor *reader_tensor(Reader *reader, Subgraph *graph, int64_t index);
Frame frame_create(Reader *reader, Subgraph *graph, Block *block, int depth);
Slot *frame_slot(Frame *frame, int64_t tensor);
// Index -1 is an absent operand.
Value *frame_value(Frame *frame, int64_t index);
// The tensor's element type, with an unknown rank.
const Type *frame_result_type(Frame *frame, int64_t tensor);
// Appends an op; `spec` lacks only the name.
Op *frame_append(Frame *frame, const char *name, OpSpec spec);
// Builds the subgraph's operators: those that `wanted` marks, or all if that is NULL.
void frame_build(Frame *frame, const bool *wanted);

// ---- operator.c ----

// The builtin code of an operator.
int64_t operator_code(Reader *reader, FlatTable table);
void operator_build(Frame *frame, FlatTable table);

// ---- variables.c ----

Variable *variable_find(Reader *reader, const char *name);
// The variable behind a variable tensor, which starts as its zero point.
Variable *variable_of_tensor(Frame *frame, int64_t index);
Value *variable_read(Frame *frame, Variable *variable, const FileTensor *as);
void variable_write(Frame *frame, Variable *variable, int64_t tensor);
// Types the globals and their reads, now that all uses are known.
void variables_finish(Reader *reader);
