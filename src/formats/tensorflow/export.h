// Writing a tidied function of tf.* ops as a frozen GraphDef.
#pragma once

#include "ir/entry.h"

// Inputs become placeholders and outputs identities, under their names. Loops and branches become
// TensorFlow 1's frames, which need no function library. The fault lists every op that a frozen
// graph cannot hold.
MUST_CHECK Status graph_def_write(Arena *arena, const Op *function, bool as_text, String *bytes);
