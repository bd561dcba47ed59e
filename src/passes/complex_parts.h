// Complex arithmetic on real and imaginary parts of float32.
#pragma once

#include "ops/build.h"

typedef struct Parts {
    Value *real, *imaginary;
} Parts;

Parts parts_multiply(Builder *b, Parts x, Parts y);
// As hypot does it, without squares that overflow or vanish.
Value *parts_magnitude(Builder *b, Parts z);
Parts parts_exponential(Builder *b, Parts z);
