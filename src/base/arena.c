// Arenas: bump allocation from chunks that double, with large requests in chunks of their own.
#include "base/arena.h"

#include "base/budget.h"
#include "base/checked.h"
#include "base/pages.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
enum { RED_ZONE = 16 };
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)0)
enum { RED_ZONE = 0 };
#endif

enum { FIRST_CHUNK = 4 << 10, LAST_CHUNK = 128 << 10, SCALAR_ALIGNMENT = 16 };
// A reset keeps the newest chunks up to this much, so that repeated work takes no new memory.
enum { KEPT_BYTES = 16 << 20, MAX_SEARCHED = 128 };

typedef struct Chunk {
    struct Chunk *next;
    size_t size; // this header included
} Chunk;

typedef struct Cleanup {
    struct Cleanup *next;
    void (*release)(void *handle);
    void *handle;
} Cleanup;

struct Arena {
    char *cursor, *end;
    Chunk *chunks, *spares;
    size_t next_size;
    Cleanup *cleanups;
    Arena *children, *sibling, **link;
    Arena *root;
    // Of a root: while it recycles, the chunks that any arena below it has given up.
    bool recycles;
    Chunk *recycled;
    Budget budget[]; // only a root has one
};

Arena *arena_create(Arena *parent) {
    Arena *arena = calloc(1, sizeof *arena + (parent ? 0 : sizeof(Budget)));
    if (!arena) {
        status_unwind(status_out_of_memory());
    }
    arena->next_size = FIRST_CHUNK;
    arena->root = parent ? parent->root : arena;
    if (parent) {
        arena->sibling = parent->children;
        arena->link = &parent->children;
        if (parent->children) {
            parent->children->link = &arena->sibling;
        }
        parent->children = arena;
    }
    return arena;
}

Budget *arena_budget(Arena *arena) {
    return arena->root->budget;
}

static void free_chunks(Arena *arena, Chunk *chunk) {
    while (chunk) {
        Chunk *next = chunk->next;
        ASAN_UNPOISON_MEMORY_REGION(chunk, chunk->size);
        budget_free(arena_budget(arena), chunk, chunk->size);
        chunk = next;
    }
}

static void give_up(Arena *arena, Chunk *chunks) {
    Arena *root = arena->root;
    while (root->recycles && chunks) {
        Chunk *chunk = chunks;
        chunks = chunk->next;
        ASAN_POISON_MEMORY_REGION(chunk + 1, chunk->size - sizeof(Chunk));
        chunk->next = root->recycled;
        root->recycled = chunk;
    }
    free_chunks(arena, chunks);
}

void arena_trim(Arena *arena) {
    Arena *root = arena->root;
    free_chunks(root, root->recycled);
    root->recycled = NULL;
    slab_close(&root->budget->slab);
}

void arena_recycle(Arena *root, bool recycles) {
    root->recycles = recycles;
    arena_trim(root);
}

void arena_expect(Arena *arena, size_t bytes) {
    if (arena->root->recycles) {
        slab_expect(&arena_budget(arena)->slab, bytes);
    }
}

static void release_owned(Arena *arena) {
    while (arena->children) {
        arena_free(arena->children);
    }
    for (; arena->cleanups; arena->cleanups = arena->cleanups->next) {
        arena->cleanups->release(arena->cleanups->handle);
    }
}

void arena_free(Arena *arena) {
    if (!arena) {
        return;
    }
    if (arena->recycles) {
        arena_recycle(arena, false);
    }
    release_owned(arena);
    give_up(arena, arena->chunks);
    give_up(arena, arena->spares);
    if (arena->link) {
        *arena->link = arena->sibling;
        if (arena->sibling) {
            arena->sibling->link = arena->link;
        }
    }
    free(arena);
}

void arena_reset(Arena *arena) {
    release_owned(arena);
    if (!arena->chunks) {
        return;
    }
    Chunk **link = &arena->chunks;
    while (*link) {
        ASAN_POISON_MEMORY_REGION(*link + 1, (*link)->size - sizeof(Chunk));
        link = &(*link)->next;
    }
    *link = arena->spares;
    arena->spares = arena->chunks;
    arena->chunks = NULL;
    arena->cursor = arena->end = NULL;
    size_t kept = arena->root->recycles ? KEPT_BYTES : 0;
    for (link = &arena->spares; *link && (kept += (*link)->size) <= KEPT_BYTES;) {
        link = &(*link)->next;
    }
    give_up(arena, *link);
    *link = NULL;
}

// Takes the smallest chunk of a list that is large enough, and no larger than `most`.
static Chunk *take_from(Chunk **list, size_t needed, size_t most) {
    Chunk **best = NULL;
    int searched = 0;
    for (Chunk **link = list; *link && searched++ < MAX_SEARCHED; link = &(*link)->next) {
        if ((*link)->size >= needed && (*link)->size <= most) {
            best = link;
            most = (*link)->size - 1;
        }
    }
    Chunk *chunk = best ? *best : NULL;
    if (chunk) {
        *best = chunk->next;
    }
    return chunk;
}

// Frees the large chunks of a list, which a larger one is about to make needless.
static void outgrow(Arena *arena, Chunk **link) {
    while (*link) {
        Chunk *chunk = *link;
        if (chunk->size > LAST_CHUNK) {
            *link = chunk->next;
            chunk->next = NULL;
            free_chunks(arena, chunk);
        } else {
            link = &chunk->next;
        }
    }
}

// A spare chunk of at least `needed` bytes, or else a new one of `size`.
static Chunk *take_chunk(Arena *arena, size_t needed, size_t size) {
    status_unwind_if(budget_poll(arena_budget(arena)));
    bool recycles = arena->root->recycles;
    Chunk **spares = recycles ? &arena->root->recycled : &arena->spares;
    // A small request must not tie up a large chunk, least of all in a root, which keeps it.
    bool is_modest = needed <= LAST_CHUNK / 4 || arena == arena->root;
    size_t modest = size > LAST_CHUNK ? size : LAST_CHUNK;
    Chunk *chunk = take_from(spares, needed, is_modest ? modest : SIZE_MAX);
    if (!chunk) {
        if (needed > LAST_CHUNK) {
            outgrow(arena, spares);
        }
        chunk = budget_allocate(arena_budget(arena), size);
        if (recycles) {
            pages_populate(chunk, size);
        }
        chunk->size = size;
        ASAN_POISON_MEMORY_REGION(chunk + 1, size - sizeof(Chunk));
    }
    chunk->next = arena->chunks;
    arena->chunks = chunk;
    return chunk;
}

static char *align_up(char *address, size_t alignment) {
    return (char *)(((uintptr_t)address + alignment - 1) & ~(uintptr_t)(alignment - 1));
}

static char *allocate_in_new_chunk(Arena *arena, size_t bytes) {
    size_t needed = 0;
    if (!CHECKED_ADD(bytes, CACHE_LINE + RED_ZONE, &needed)) {
        status_unwind(status_out_of_memory());
    }
    Chunk *chunk = take_chunk(arena, needed, needed > arena->next_size ? needed : arena->next_size);
    char *start = (char *)chunk + CACHE_LINE;
    if (chunk->size - needed >= (size_t)(arena->end - arena->cursor)) {
        arena->cursor = (char *)chunk + needed;
        arena->end = (char *)chunk + chunk->size;
    }
    if (arena->next_size < LAST_CHUNK) {
        // A slab's pages are cheap, but it serves only whole chunks.
        const Slab *slab = &arena_budget(arena)->slab;
        bool leaps = slab->cursor != slab->end && arena->next_size > FIRST_CHUNK;
        arena->next_size = leaps ? LAST_CHUNK : 2 * arena->next_size;
    }
    return start;
}

static void *allocate(Arena *arena, size_t bytes, size_t alignment) {
    char *start = align_up(arena->cursor, alignment);
    if (start < arena->end && arena->end - start >= RED_ZONE &&
        bytes <= (size_t)(arena->end - start - RED_ZONE)) {
        arena->cursor = start + bytes + RED_ZONE;
    } else {
        start = allocate_in_new_chunk(arena, bytes);
    }
    ASAN_UNPOISON_MEMORY_REGION(start, bytes);
    return start;
}

void *arena_alloc(Arena *arena, size_t count, size_t size) {
    size_t bytes = 0;
    if (!CHECKED_MUL(count, size, &bytes)) {
        status_unwind(status_out_of_memory());
    }
    return memset(allocate(arena, bytes, SCALAR_ALIGNMENT), 0, bytes);
}

void *arena_buffer(Arena *arena, size_t bytes) {
    return allocate(arena, bytes, CACHE_LINE);
}

char *arena_copy(Arena *arena, const void *data, size_t bytes) {
    char *copy = allocate(arena, bytes + 1, SCALAR_ALIGNMENT);
    if (bytes) {
        memcpy(copy, data, bytes);
    }
    copy[bytes] = '\0';
    return copy;
}

char *arena_printf(Arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = arena_alloc(arena, (size_t)int_max(length, 0) + 1, 1);
    va_start(arguments, format);
    vsnprintf(text, (size_t)int_max(length, 0) + 1, format, arguments);
    va_end(arguments);
    return text;
}

typedef struct Deferral {
    Arena *arena;
    Cleanup cleanup;
} Deferral;

static Status add_cleanup(void *context) {
    Deferral *deferral = context;
    Cleanup *cleanup = NEW(deferral->arena, Cleanup);
    *cleanup = deferral->cleanup;
    deferral->arena->cleanups = cleanup;
    return OK;
}

void arena_defer(Arena *arena, void (*release)(void *handle), void *handle) {
    Deferral deferral = {arena, {arena->cleanups, release, handle}};
    Status status = status_protect(add_cleanup, &deferral);
    if (status) {
        release(handle);
        status_unwind(status);
    }
}

void *arena_grow(Arena *arena, void *elements, size_t *capacity, size_t size) {
    size_t grown = *capacity ? 2 * *capacity : 4;
    void *moved = arena_alloc(arena, grown, size);
    if (*capacity) {
        memcpy(moved, elements, *capacity * size);
    }
    *capacity = grown;
    return moved;
}
