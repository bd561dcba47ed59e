// The 8-bit range that quantisation-aware training gave a tensor, kept whole for conversion.
#pragma once

#include "ops/build.h"

// On a FakeQuant op: lower it to the op below, rather than to arithmetic.
#define KEEP_TRAINED_RANGE "rn.keep_range"

// trained_range(x) {min, max}: float32 x, clamped and rounded to 256 levels, of which zero is one.
Value *build_trained_range(Builder *b, Value *x, double min, double max);
