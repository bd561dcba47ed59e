// What an op does to the TensorArray or Stack that its first operand names.
#pragma once

#include "ir/ir.h"

typedef enum ArrayRole {
    ARRAY_NONE,
    ARRAY_CREATES,
    ARRAY_OPENS_GRADIENT,
    ARRAY_READS,
    ARRAY_WRITES,
} ArrayRole;

ArrayRole array_role(const Op *op);
