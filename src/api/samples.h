// Sample inputs for a signature, and what running a model on them shows.
#pragma once

#include "ir/entry.h"

// A series of calls. Each input's tensor is the first call's, and the others follow it in memory.
typedef struct Samples {
    size_t input_count;
    const char **names;
    rn_tensor *inputs;
    size_t *strides; // in bytes, from call to call
    size_t count;
} Samples;

// Whether the conversion's calibration data is meant for this signature.
bool samples_suit(const rn_conversion *conversion, const Op *function);
// Cuts that data into calls. Fails where it is empty, not finite, or does not fit the inputs.
MUST_CHECK Status samples_from_data(Arena *arena, const rn_conversion *conversion,
                                    const Op *function, Samples *samples);
// One call with floats from -1 to 1, zeros for other types, and 1 for each free size.
Samples samples_make_up(Arena *arena, const Op *function);

// Runs a raised function, and gives `ranges` a Range for each float value of its own block.
MUST_CHECK Status samples_measure_ranges(const Samples *samples, const rn_conversion *conversion,
                                         Op *function, Op *initializer, Table *ranges);
// Runs a signature of two .tflite files, and reports how far each output of the second strays.
MUST_CHECK Status samples_compare(Arena *arena, const Samples *samples,
                                  const rn_conversion *conversion, const char *key,
                                  const String files[2]);
