// Parts of TensorFlow Serving's protobuf messages that others need besides the codec.
#pragma once

#include "serve/call.h"

// Takes the model, version and signature from the body's first field, where the method has them.
// Unwinds on a fault.
void proto_read_model_spec(Call *call);
