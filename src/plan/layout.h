// Where temporaries lie in the workspace.
#pragma once

#include "plan/bound.h"

// Threads keep to their own part of each tensor, so memory that passes between tensors of different
// sizes also passes between cores. This lets only buffers of one size share memory, unless the
// workspace would then exceed `most_bytes`.
void layout_for_threads(Arena *scratch, Bound *bound, size_t most_bytes);
