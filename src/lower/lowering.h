// Lowerings: each source op is one short builder function, found through one table row.
// The build finds each `const Lowering <family>_lowerings[] = {..., {0}};` under src/lower.
#pragma once

#include "ops/build.h"

// Either function sees operands that are already lowered, with known ranks, and builds before the
// op. An attribute may be absent where it has TensorFlow's default; declared result types may have
// unknown ranks, but their element types hold.
typedef struct Lowering {
    const char *name; // "tf.Softsign"
    Value *(*one)(Builder *b, const Op *op);
    // For any other number of results. `results` starts as NULLs, and unused ones may stay so.
    void (*many)(Builder *b, const Op *op, Value **results);
    int variant;         // tells a function that several rows share which one this is
    const OpDef *host;   // in place of a function: this op, with the same operands and attributes
    const char *refusal; // in place of all: why the op is never run ("reads files")
} Lowering;

// NULL where the op has no row.
const Lowering *lowering_find(const Op *op);

static inline int lowering_variant(const Op *op) {
    return lowering_find(op)->variant;
}

// Builds the op's lowering, and returns its results; the op itself stays. Unwinds on a fault.
Values lowering_apply(Builder *b, const Op *op);
// Builds the lowering of a source op that is given by its parts, to define one op by another.
Values lowering_build(Builder *b, const char *name, Values operands, AttrList attrs,
                      const Type *const *result_types, int result_count);

// Every row, for the page of supported ops. NULL past the last.
const Lowering *lowering_at(size_t index);
