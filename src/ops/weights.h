// The memory that holds a model's packed weights.
#pragma once

#include "ops/bind.h"

typedef struct Weights Weights;

Weights *weights_create(Arena *arena);
// About this much will be asked for next.
void weights_expect(Weights *weights, size_t bytes);
// Whether reading the constant would add much to the memory of all that are expected.
bool weights_is_large(const Weights *weights, const Constant *constant);
// All that has been handed out.
size_t weights_bytes(const Weights *weights);
// The constant's elements as they are, for as long as the model lives.
const void *weights_keep(Weights *weights, Constant *constant);
// After a fault: a packed form may be half filled, so none made so far is handed out again.
void weights_stop_sharing(Weights *weights);
