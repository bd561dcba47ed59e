// attention(q, k, v, bias, mask) {scale, fill, zeroes}: softmax(q k' * scale + bias) v, for float32
// q[..., m, d], k[..., n, d] and v[..., n, e]. Where the bool mask is false the score is `fill`,
// and with `zeroes` the weight is then set to zero. Leading axes broadcast, and so do the bias and
// the mask, with the scores; either may be left out. Only fusion makes this op.
#pragma once

#include "ops/build.h"

// The bias and the mask may be NULL.
typedef struct Scores {
    Value *q, *k, *bias, *mask;
    double scale, fill;
    bool zeroes;
} Scores;

Value *build_attention(Builder *b, const Scores *scores, Value *v);
