// The plan's side of a Binder: the buffers and steps that a run of ops adds up to.
#pragma once

#include "ops/bind.h"

typedef enum BufferKind {
    BUFFER_NONE,
    BUFFER_CONSTANT,  // `data`
    BUFFER_INPUT,     // input number `index`
    BUFFER_TEMPORARY, // at `offset` in the workspace
    BUFFER_OUTPUT,    // outlives the steps
} BufferKind;

typedef struct Buffer {
    BufferKind kind;
    DType dtype; // DT_NONE where it is no op's result
    size_t bytes, element_size;
    const void *data;
    int index;
    size_t offset;
    const Op *op;              // that made it
    int first_step, last_step; // -1 while no step names it
    int last_reader;           // the position of the last op that reads any view of it
    bool is_overwritten;       // an input that the steps write over
} Buffer;

// A call of a kernel; or, where `tensors` is set, of the op's `eval`.
typedef struct Step {
    KernelId kernel;
    const void *params;
    size_t params_size;
    const Ref *buffers;
    int buffer_count;
    uint32_t tasks;
    size_t scratch_bytes;
    double cycles;
    uint32_t shared_tasks;
    Tensor *tensors; // the operands, then the results: one for each buffer
    const Op *op;
    const void *prepared;
    double operations; // the op's cost, on its longest step
} Step;

// What is known of one value.
typedef struct Placement {
    Type type;
    const void *known; // dense elements, where they follow from constants and shapes
    const Size *facts;
    const View *view; // NULL until something needs it
    int last_reader;
    // The value is best written inside this concatenation, from `start` along `axis`.
    struct Placement *whole;
    int axis;
    int64_t start;
    bool takes_rows; // its op has OP_WRITES_ROWS
} Placement;

typedef struct Binding {
    Arena *arena;   // lasts as long as the steps
    Arena *scratch; // for the lists below, and views
    ARRAY(Buffer) buffers;
    ARRAY(Step) steps;
    // The op being bound.
    int position;
    Placement *const *operands;
    Placement *const *results;
} Binding;

void binding_start(Binding *binding, Arena *arena, Arena *scratch);
void binding_add_input(Binding *binding, Placement *value, int index);
// Binds the binder's op, through its `bind` or else its `eval`.
MUST_CHECK Status binding_add_op(Binder *binder);
// Where the value lies, dense, after the last step. The buffer is not a temporary.
Ref binding_add_output(Binder *binder, Placement *value);
