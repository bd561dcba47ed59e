// The `infer-shapes` pass. A source op has no shape function: it is lowered into a scratch block,
// where a twin of each value holds what is known of it.
#pragma once

#include "ir/named.h"
#include "ops/build.h"

typedef struct Finding {
    const Type *type;     // fits the value on every visit; NULL before the first
    struct Finding *same; // for a list: another that it passes into, and shares a subtype with
    bool escapes;         // a list that an unknown op may change
} Finding;

typedef struct Inferrer {
    Module *module;
    Arena *scratch;
    Builder twins;
    ValueMap twin_of;
    Table findings; // by value
    Table callees;  // what each function last returned
    int depth;
} Inferrer;

Finding *finding_of(Inferrer *in, const Value *value);
// The finding that stands for all lists that share a subtype with this one.
Finding *finding_root(Finding *finding);
// Gives a value its twin, or where that is NULL, one of its declared type.
void infer_set(Inferrer *in, const Value *value, Value *twin);
// A twin of which only the type is known.
Value *infer_opaque(Inferrer *in, const Type *type);
void infer_unite(Inferrer *in, const Value *x, const Value *y);

// An op without regions or callees.
void infer_plain_op(Inferrer *in, Op *op);
// A function, with the arguments that it declares.
void infer_function(Inferrer *in, Op *function);
// Whether the op's callees are inferred from its operands.
bool op_is_understood_call(const Op *op);
// Gives every value the type that was found for it.
void infer_apply(Inferrer *in);
