// Made-up inputs for any signature.
#pragma once

#include "base/text.h"

// Numbers are small and whole, and each string is `text`. Refuses inputs that are large.
MUST_CHECK Status feeds_make(Arena *arena, const rn_signature *signature, int64_t free_size,
                             String text, rn_tensor **inputs);
