// attention(q, k, v, bias) {scale}: softmax(q k' * scale + bias) v, for float32 q[..., m, d],
// k[..., n, d] and v[..., n, e]. Leading axes broadcast, and so does the optional bias, with the
// scores. Only fusion makes this op.
#pragma once

#include "ops/build.h"

Value *build_attention(Builder *b, Value *q, Value *k, Value *v, Value *bias, double scale);
