// A two-way cache of a file's pages.
#include "base/page_cache.h"

#include "base/checked.h"

const uint8_t *page_cache_fetch(PageCache *cache, uint64_t number) {
    CachedPage *set = cache->sets[number % CACHED_PAGE_SETS];
    CachedPage page = set[1];
    set[1] = set[0];
    set[0] = page;
    if (page.number != number + 1) {
        uint64_t start = number * CACHED_PAGE_BYTES;
        size_t size = (size_t)int_min(CACHED_PAGE_BYTES, (int64_t)(cache->file->size - start));
        cache->misses++;
        set->number = 0;
        set->bytes = set->bytes ? set->bytes : arena_buffer(cache->arena, CACHED_PAGE_BYTES);
        status_unwind_if(file_read(cache->file, start, size, set->bytes));
        set->number = number + 1;
    }
    return set->bytes;
}

void page_cache_read(PageCache *cache, uint64_t offset, size_t size, void *out) {
    if (size >= CACHED_PAGE_BYTES) {
        status_unwind_if(file_read(cache->file, offset, size, out));
        return;
    }
    for (size_t done = 0, part = 0; done < size; done += part, offset += part) {
        size_t within = offset % CACHED_PAGE_BYTES;
        part = (size_t)int_min((int64_t)(size - done), (int64_t)(CACHED_PAGE_BYTES - within));
        memcpy((char *)out + done, page_cache_page(cache, offset / CACHED_PAGE_BYTES) + within,
               part);
    }
}
