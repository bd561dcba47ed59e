// What true quantisation shares with the ops that only round as it would.
#pragma once

#include "lower/tf/common.h"

// The scale that takes `bound` to `level`, or the largest number if their signs differ.
Value *tf_side_scale(Builder *b, Value *bound, double level);
