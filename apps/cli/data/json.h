// Tensors as JSON: nested lists, with {"b64": "..."} for bytes that are not text.
// Reading goes by a tree, whose members can be looked up; json_reader.h reads bulk without one.
#pragma once

#include "ir/tensor.h"

#include <jansson.h>

// Standard JSON alone. The value goes with the arena, and is NULL after a fault.
json_t *json_load_strict(Arena *arena, String text, json_error_t *error);
// The value goes with the arena. A fault gives its place. Bare NaN and infinities become objects
// that the functions below take as numbers.
MUST_CHECK Status json_parse(Arena *arena, String text, json_t **value);
MUST_CHECK Status json_parse_file(Arena *arena, const char *path, json_t **value);
// Whether the value is an object other than {"b64": ...}.
bool json_is_record(const json_t *value);
// Whether any number in the nested lists has a point or an exponent, or is not finite.
bool json_has_real(const json_t *value);
// Integers serve as floats, and whole floats as integers.
MUST_CHECK Status json_to_tensor(Arena *arena, const json_t *value, DType dtype, Tensor *tensor);

// One row of the first axis, or with -1 the whole tensor. NaN and infinities are written bare, as
// Python and TensorFlow Serving write them.
void json_write_tensor(Text *out, const Tensor *tensor, int64_t row);
// The same for a tensor of strings, with each as {"b64": ...} even where it is text.
void json_write_bytes(Text *out, const Tensor *strings, int64_t row);
void json_write_element(Text *out, const Tensor *tensor, int64_t index);
// Bytes that are not UTF-8 become U+FFFD.
void json_write_string(Text *out, String string);
// As much of the bytes as is UTF-8.
json_t *json_from_bytes(String string);
// One element of a number or bool type, in the shortest form that reads back exactly.
void write_number(Text *out, DType dtype, const void *data, int64_t index);

// Prints the value on standard output, and frees it.
MUST_CHECK Status json_print(json_t *value);
