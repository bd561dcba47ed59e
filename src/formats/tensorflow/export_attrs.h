// Encoding attributes as TensorFlow's AttrValue.
#pragma once

#include "ir/attr.h"

// Whether an AttrValue can say the same.
bool attr_is_encodable(const Attr *attr);
// Appends one entry of a NodeDef's `attr`.
void attr_encode(Text *out, const char *name, const Attr *attr);
