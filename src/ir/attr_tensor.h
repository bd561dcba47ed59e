// Attributes as tensors, for ops that users define.
#pragma once

#include "ir/attr.h"

// A number, a string, a list of either, or a tensor, as a constant of this type. DT_NONE chooses
// bool, int64, float32 or string. NULL where the attribute cannot be that.
Constant *attr_to_constant(Arena *arena, const Attr *attr, DType dtype);
