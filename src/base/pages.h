// Blocks of memory. Large ones come straight from the system, and go back to it when freed.
#pragma once

#include "base/status.h"

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

// Aligned to a cache line, and not zeroed. From HUGE_PAGE bytes up, on huge pages where the system
// has them. Unwinds when memory runs out, or where one block would exceed the machine's memory.
void *pages_allocate(size_t bytes) __attribute__((returns_nonnull));
// `bytes` is what was asked for.
void pages_free(void *block, size_t bytes);
// Maps in a block that is about to be filled, for less than a fault on each page would cost.
void pages_populate(void *block, size_t bytes);
// Whether a new block of this size is already zero.
bool pages_come_zeroed(size_t bytes);
