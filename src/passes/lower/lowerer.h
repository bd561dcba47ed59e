// The walk that builds core ops from a function's ops. It leaves those as they were, so that the
// body of a loop can be lowered again with wider types.
#pragma once

#include "ops/build.h"
#include "passes/lower/lower.h"
#include "passes/regions.h"

typedef struct Lowerer {
    Arena *scratch;
    ValueMap values; // from source values to their latest lowering
    Table varying;   // for each loop seen, which axes of its carried values are known to change
    int64_t budget;  // of ops still to lower, which bounds the attempts on nested loops
    bool keeps_unknown_ops;
} Lowerer;

typedef enum ControlKind {
    CONTROL_NONE,
    CONTROL_IF,
    CONTROL_CASE,
    CONTROL_WHILE,
    CONTROL_SCAN
} ControlKind;

ControlKind control_kind(const Op *op);
// The op's name without its dialect, where that is TensorFlow's.
const char *op_source_name(const Op *op);
// Whether it is a core op, or has a lowering that is no refusal.
bool op_can_be_lowered(const Op *op);
const Value *skip_identities(const Value *value);
// The type with a new symbol for each unknown size.
const Type *type_with_symbols(Module *module, const Type *type);

// Makes values of TensorArrays and Stacks, before they are lowered.
MUST_CHECK Status thread_arrays(Arena *scratch, Op *function);

// Lowers the ops from `first` up to their block's terminator. Faults name the node.
MUST_CHECK Status lower_ops(Lowerer *lowerer, Builder *b, Op *first);
// The op's operands as they were lowered.
Values lowered_operands(Lowerer *lowerer, const Op *op);

// Each maps the op's used results, and unwinds on a fault.
void lower_branches(Lowerer *lowerer, Builder *b, const Op *op);
void lower_while(Lowerer *lowerer, Builder *b, const Op *op);
void lower_scan(Lowerer *lowerer, Builder *b, const Op *op);
