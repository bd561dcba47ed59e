// The row splits of ragged tensors.
#pragma once

#include "ops/host/host.h"

// The first `levels` operands, each checked against the next; the one after them holds the values.
const int64_t **operand_nested_splits(Evaluation *e, int levels);
// The length of the longest row, given `count` splits.
int64_t splits_widest(const int64_t *splits, int64_t count);
