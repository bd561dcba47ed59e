// Small reads of a file through a few remembered pages, for fewer calls to the system.
#pragma once

#include "base/file.h"

// Fresh memory costs more than reading a page again, so few are kept.
enum { CACHED_PAGE_BYTES = 4096, CACHED_PAGE_SETS = 16, CACHED_PAGE_WAYS = 2 };

typedef struct CachedPage {
    uint64_t number; // plus one
    uint8_t *bytes;
} CachedPage;

// Start with {arena, file}. Faults unwind.
typedef struct PageCache {
    Arena *arena;
    const File *file;
    uint64_t misses;
    CachedPage sets[CACHED_PAGE_SETS][CACHED_PAGE_WAYS]; // the latest first
} PageCache;

const uint8_t *page_cache_fetch(PageCache *cache, uint64_t number);

// A page that starts within the file. Valid until the next call.
static inline const uint8_t *page_cache_page(PageCache *cache, uint64_t number) {
    const CachedPage *latest = cache->sets[number % CACHED_PAGE_SETS];
    return latest->number == number + 1 ? latest->bytes : page_cache_fetch(cache, number);
}

// A range within the file. A long one goes round the cache.
void page_cache_read(PageCache *cache, uint64_t offset, size_t size, void *out);
