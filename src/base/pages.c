// Blocks of memory, from malloc or mmap by size.
#include "base/pages.h"

#include "base/checked.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#define MAPPED_FROM SIZE_MAX // the sanitizer sees leaks only through malloc
#else
// malloc would keep freed blocks of this size for itself.
#define MAPPED_FROM ((size_t)128 << 10)
#endif

// A huge page takes as long to get as this many bytes of small ones.
enum { WORTH_A_HUGE_PAGE = 448 << 10 };

static size_t whole_pages(size_t bytes) {
    return (size_t)round_up((int64_t)bytes, sysconf(_SC_PAGESIZE));
}

bool pages_come_zeroed(size_t bytes) {
    return bytes >= MAPPED_FROM;
}

static char *map_pages(size_t bytes) {
    void *block = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return block == MAP_FAILED ? NULL : block;
}

static void *map_huge_pages(size_t bytes) {
    size_t length = whole_pages(bytes);
    char *mapping = map_pages(length + HUGE_PAGE);
    if (!mapping) {
        return NULL;
    }
    size_t head = -(uintptr_t)mapping % HUGE_PAGE;
    if (head) {
        munmap(mapping, head);
    }
    munmap(mapping + head + length, HUGE_PAGE - head);
    madvise(mapping + head, length, MADV_HUGEPAGE);
    return mapping + head;
}

static bool exceeds_machine(size_t bytes) {
    return bytes / (size_t)sysconf(_SC_PAGESIZE) > (size_t)sysconf(_SC_PHYS_PAGES);
}

void *pages_allocate(size_t bytes) {
    if (bytes >= HUGE_PAGE && exceeds_machine(bytes)) {
        status_unwind(fail(RN_EXHAUSTED, "%zu bytes are more than this machine's memory", bytes));
    }
    void *block = NULL;
    if (bytes < MAPPED_FROM) {
        block = posix_memalign(&block, CACHE_LINE, bytes ? bytes : 1) == 0 ? block : NULL;
    } else {
        block = bytes >= HUGE_PAGE ? map_huge_pages(bytes) : map_pages(bytes);
    }
    if (!block) {
        status_unwind(status_out_of_memory());
    }
    return block;
}

void pages_free(void *block, size_t bytes) {
    if (bytes < MAPPED_FROM) {
        free(block);
    } else if (block) {
        munmap(block, bytes);
    }
}

void pages_populate(void *block, size_t bytes) {
    // POPULATE_WRITE is Linux 5.14's; where it is refused, the pages come one by one as usual.
    enum { WORTH_A_CALL = 16 << 10, POPULATE_WRITE = 23 };
    if (bytes >= WORTH_A_CALL && bytes < HUGE_PAGE) {
        size_t offset = (uintptr_t)block % (size_t)sysconf(_SC_PAGESIZE);
        madvise((char *)block - offset, bytes + offset, POPULATE_WRITE);
    }
}

void *pages_allocate_dense(size_t bytes) {
    if (bytes < HUGE_PAGE / 2 || bytes % HUGE_PAGE < WORTH_A_HUGE_PAGE ||
        !pages_come_zeroed(bytes) || bytes > SIZE_MAX / 2) {
        return pages_allocate(bytes);
    }
    // The end comes as a huge page too, whose excess goes back before the rest is touched.
    size_t length = (size_t)round_up((int64_t)bytes, HUGE_PAGE);
    char *block = pages_allocate(length);
    *(volatile char *)&block[bytes - 1] = 0;
    if (whole_pages(bytes) < length) {
        munmap(block + whole_pages(bytes), length - whole_pages(bytes));
    }
    return block;
}

void slab_expect(Slab *slab, size_t bytes) {
    if (!slab->end && bytes >= WORTH_A_HUGE_PAGE && pages_come_zeroed(HUGE_PAGE)) {
        size_t length = (size_t)int_max((int64_t)bytes / HUGE_PAGE, 1) * HUGE_PAGE;
        slab->cursor = pages_allocate(length);
        slab->end = slab->cursor + length;
    }
}

void *slab_take(Slab *slab, size_t bytes) {
    if (slab->cursor == slab->end || !pages_come_zeroed(bytes) || bytes >= HUGE_PAGE ||
        whole_pages(bytes) > (size_t)(slab->end - slab->cursor)) {
        return NULL;
    }
    slab->cursor += whole_pages(bytes);
    return slab->cursor - whole_pages(bytes);
}

void slab_close(Slab *slab) {
    if (slab->cursor != slab->end) {
        munmap(slab->cursor, (size_t)(slab->end - slab->cursor));
    }
    slab->cursor = slab->end;
}
