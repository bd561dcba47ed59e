// The variables and tables that a frozen graph can do without, or fill by itself.
#pragma once

#include "ir/entry.h"

// Enters in `idle`, by KEY_OF(op), all that works on a variable whose value reaches nothing but
// that variable, such as the seed of a dropout layer that is not training.
void find_idle_variables(const Op *function, Table *idle);

// For the handle of a table that cannot change, the initializer's op that fills it from two
// constants; else NULL.
const Op *find_table_filler(const Op *handle);
