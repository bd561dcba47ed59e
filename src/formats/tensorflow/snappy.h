// Snappy's raw format, in which older checkpoints compress their index.
#pragma once

#include "base/text.h"

// Returns whether the bytes were sound.
bool snappy_expand(Arena *arena, String bytes, String *expanded);
