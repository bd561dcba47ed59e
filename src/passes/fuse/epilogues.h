// Between the epilogues of float32 products and the elementwise ops that they stand for.
#pragma once

#include "ops/build.h"

// Whether the op is a product with a residual, a clamp or an activation. Text that `runnel opt`
// printed after fusion has such products, which the passes before fusion do not understand.
bool op_has_epilogue(const Op *op);
// Builds such a product again as a plain one and maps.
Value *decompose_epilogue(Builder *b, const Op *product);
