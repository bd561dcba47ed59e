// Inputs that take serialised tf.Examples: which features the model reads, and writing examples.
#pragma once

#include "api/model.h"

typedef struct Feature {
    String name;
    DType dtype; // string, float32 or int64
    Shape shape; // of one example's values; one free size where their number may vary
} Feature;

typedef ARRAY(Feature) Features;

// The features that a lowered function parses from an argument; none for any other input.
Features features_in(Arena *arena, const Op *function, int argument);
// The same for an input of a loaded signature.
Features signature_features(Arena *arena, const rn_signature *signature, size_t input);

// An example is example_open(), an example_put() for each feature, then wire_close().
size_t example_open(Text *out);
// The values are strings, float32 or int64, of any shape.
void example_put(Text *out, String name, const Tensor *values);
