// What a graph leaves unsaid about an op: its outputs, and whether it has state.
#pragma once

#include "base/text.h"

enum { TRAIT_STATEFUL = 1, TRAIT_TAKES_REF = 2, TRAIT_GIVES_REF = 4 };

typedef struct OpTraits {
    const char *name;
    unsigned flags;
    // Spaces part the output arguments, each `name:[count*][type][=default]`. `count` is an integer
    // attribute, `type` an attribute with a type, and `default` a DataType. After a bare `*`,
    // `type` is a list of types.
    const char *outputs;
    // How those attributes follow from the input arguments: `T=0` is the type of the first, `N#0`
    // its number of tensors, and `T*0` the list of their types.
    const char *sources;
} OpTraits;

// By the op's name without "tf.". NULL for an unknown op, and for one that has no flags and one
// output with the type T of its first input, as most have.
const OpTraits *op_traits_find(const char *name);
// Whether it is one of those that TensorFlow has, and not an unknown op.
bool op_is_usual(const char *name);

// On an unknown op in a function of a bare GraphDef: the name of the output that its results stand
// for. Nothing says where that is among the op's outputs.
#define UNPLACED_OUTPUT "rn.unplaced_output"
