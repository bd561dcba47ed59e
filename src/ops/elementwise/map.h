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
// Whether it is a step of the map kernel whose operands are all dense and of one shape.
bool map_step_is_dense(const StepSpec *step);
