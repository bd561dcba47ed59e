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

// As pages_allocate(), for a block that is about to be written in full.
void *pages_allocate_dense(size_t bytes) __attribute__((returns_nonnull));

// Huge pages that are cut into blocks: one costs as much as a fifth of its bytes in small pages.
// All zeros is an empty one.
typedef struct Slab {
    char *cursor, *end;
} Slab;

// About this much is about to be taken. It opens the slab if that pays, unless it has been open.
void slab_expect(Slab *slab, size_t bytes);
// A zeroed block for pages_free(); NULL where the slab does not serve this size.
void *slab_take(Slab *slab, size_t bytes);
// Frees what has not been taken.
void slab_close(Slab *slab);
