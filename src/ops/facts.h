// Facts: what is known of the elements of small integer tensors, through which chains of shape
// arithmetic resolve.
#pragma once

#include "ops/op.h"

// Whether a value of this type has room for facts.
bool type_has_facts(const Type *type);
// NULL where the type has none. May point into `data`.
const Size *facts_of_data(Arena *arena, const Type *type, const void *data);
// The facts of a result that has just been inferred; may be NULL.
const Size *facts_infer(const Inference *in, int result);
// The value as a tensor in `arena`, if all its facts are known.
bool facts_to_tensor(Arena *arena, const Type *type, const Size *facts, Tensor *tensor);
