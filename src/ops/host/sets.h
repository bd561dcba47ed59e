// The op on sets: see sets.c.
#pragma once

#include "ops/op.h"

extern const OpDef set_operation_op;
