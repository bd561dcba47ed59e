// The ops on lists, built for lists that are tensors with a row for each element.
#pragma once

#include "ops/build.h"

// The results of an op whose list operands are such tensors already. `element` is for a new list.
Values build_on_buffers(Builder *b, const Op *op, const Type *element);
