// Numbers and bytes as text.
#pragma once

#include "base/text.h"

// The fewest digits that read back as the same value; "NaN", "Infinity" and "-Infinity" otherwise.
// A whole number keeps a ".0".
void text_float(Text *text, float value);
void text_double(Text *text, double value);
void text_integer(Text *text, int64_t value);

// Base64 with the standard alphabet and padding.
void text_base64(Text *text, String bytes);
// Takes either alphabet, with or without padding.
bool base64_decode(Arena *arena, String encoded, String *bytes);
