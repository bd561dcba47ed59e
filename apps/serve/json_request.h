// Reading the JSON body of a predict request straight into input tensors.
#pragma once

#include "serve/call.h"

// Chooses the signature and fills the inputs. Unwinds on a fault.
void json_read_predict(Call *call);
