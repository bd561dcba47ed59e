// Preparing functions for the .tflite writer: raise them, and perhaps quantise them.
#pragma once

#include "ir/entry.h"

// Turns the simplified core ops of a function into builtins. The fault lists every node that LiteRT
// cannot express.
MUST_CHECK Status tflite_raise(Op *function);

// A new function, still to be raised, that gives each variable its value as of loading. NULL where
// none of the signatures uses a variable.
Op *tflite_state_initializer(Module *module, Op *const *signatures, size_t count);

// Each stores the larger float weights of a raised function in fewer bits. `cache` starts empty,
// and lets functions share weights.
void tflite_halve_weights(Op *function, Table *cache);
void tflite_quantize_weights(Op *function, Table *cache);

typedef struct Range {
    double min, max;
    // Where tflite_wants_means(): the sum at each place of the last axis, over so many rows.
    double *sums;
    int64_t rows;
} Range;

// A NaN stays, and so leaves the value in float.
void range_widen(Range *range, const float *data, int64_t count);
void range_add_rows(Range *range, const float *data, int64_t count, int64_t width);

// Whether the value meets weights, whose rounding its means can make up for in the bias.
bool tflite_wants_means(const Value *value);

// Makes the ops outside loops and branches compute in int8, where LiteRT can and `ranges` has a
// Range for their values. Ranges that the model carries from training come first. Inputs and
// outputs stay float. Returns how many ops it changed.
size_t tflite_quantize_ops(Op *function, Table *ranges);
