// What the parts of `rn.map` share.
#pragma once

#include "ops/bind.h"

extern const OpDef map_op;

const Program *op_program(const Op *op);
// Broadcasts `*shape` with another, as NumPy does. Returns whether that may succeed.
bool shape_broadcast(Shape *shape, const Shape *other);

void map_facts(const Inference *in, Size *facts);
MUST_CHECK Status prepare_map(Preparation *p, const void **prepared);
bool bind_map(Binder *binder);
