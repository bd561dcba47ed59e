// Sums of weighted rows, as in embedding bags and sparse products. Only `fuse-lookups` builds them.
#pragma once

#include "ops/build.h"

// segment_lookup(table, ids, picks, weights, count), in float32 or int32: `count` rows of zeros,
// with weights[i] * table[picks[i]] added to row ids[i] in order, unless that is negative. The
// three lists are vectors, and one pick or weight stands for all.
Value *build_segment_lookup(Builder *b, Value *table, Value *ids, Value *picks, Value *weights,
                            Value *count);
