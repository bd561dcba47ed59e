// Parts of TensorFlow Serving's protobuf messages that others need besides the codec.
#pragma once

#include "serve/call.h"

// Takes the model, version and signature from the body's first field, where the method has them.
// Unwinds on a fault.
void proto_read_model_spec(Call *call);
// A DataType as field `field`, and a TensorShapeProto as the next. The rank may be -1.
void proto_put_type(Text *out, uint32_t field, DType dtype, int rank, const int64_t *dims);
