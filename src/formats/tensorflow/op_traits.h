// What a graph leaves unsaid about an op: its outputs, and whether it has state.
#pragma once

#include "base/text.h"

enum { TRAIT_STATEFUL = 1, TRAIT_TAKES_REF = 2, TRAIT_GIVES_REF = 4 };

typedef struct OpTraits {
    const char *name;
    unsigned flags;
    // Spaces part the output arguments, each `name:[count*][type][=default]`. `count` is an integer
    // attribute, `type` an attribute with a type or a list of them, and `default` a DataType.
    const char *outputs;
} OpTraits;

// By the op's name without "tf.". NULL for an unknown op, and for one that has no flags and one
// output of type T, as most have.
const OpTraits *op_traits_find(const char *name);
