// LevelDB's table file, which is the index of a checkpoint.
#pragma once

#include "base/table.h"

// Fills `entries` with a `const String *` for each key. The values point into `bytes`.
MUST_CHECK Status sorted_table_read(String bytes, Table *entries);
