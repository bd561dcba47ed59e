// The two FlexBuffers that custom ops keep their options in. Both unwind on damage.
#pragma once

#include "ir/attr.h"

// The numbers and truth values of a map; other entries are left out.
AttrList flex_map_attrs(Arena *arena, String buffer);
// One string of a vector. It points into `buffer`.
String flex_vector_string(String buffer, size_t index);
