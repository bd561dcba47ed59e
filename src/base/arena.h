// Arenas, which own memory and handles and release them all at once, and arrays that grow in them.
// An arena serves one thread at a time. Allocation never returns NULL: see status.h.
#pragma once

#include "base/status.h"

typedef struct Arena Arena;

// A child is freed with its parent at the latest. `parent` may be NULL.
Arena *arena_create(Arena *parent);
void arena_free(Arena *arena);
// Releases everything in the arena, but keeps some memory for reuse.
void arena_reset(Arena *arena);

// While this is on, the arenas below a root pass their memory to each other instead of freeing it,
// since fresh pages are most of the cost of short-lived work. They must then share one thread.
void arena_recycle(Arena *root, bool recycles);
// Tells a tree that recycles that it is about to take this much more.
void arena_expect(Arena *arena, size_t bytes);
// Frees what is waiting to be recycled in the arena's tree, or to be taken.
void arena_trim(Arena *arena);

// Zeroed, and aligned for any scalar type.
void *arena_alloc(Arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
// Not zeroed, and aligned to a cache line: for tensor data.
void *arena_buffer(Arena *arena, size_t bytes) __attribute__((returns_nonnull));
// Both add a terminating NUL.
char *arena_copy(Arena *arena, const void *data, size_t bytes);
char *arena_printf(Arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
// Calls `release(handle)` when the arena is reset or freed, newest first; at once if this unwinds.
void arena_defer(Arena *arena, void (*release)(void *handle), void *handle);

#define NEW(arena, type) ((type *)arena_alloc(arena, 1, sizeof(type)))
#define NEW_ARRAY(arena, type, count) ((type *)arena_alloc(arena, count, sizeof(type)))

// A growing array; all zeros is the empty one. Growth moves the elements.
#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        type *at;                                                                                  \
        size_t count, capacity;                                                                    \
    }
#define ARRAY_PUSH(arena, array, ...)                                                              \
    do {                                                                                           \
        __typeof__(*(array).at) pushed = __VA_ARGS__;                                              \
        if ((array).count == (array).capacity) {                                                   \
            (array).at = arena_grow(arena, (array).at, &(array).capacity, sizeof pushed);          \
        }                                                                                          \
        (array).at[(array).count++] = pushed;                                                      \
    } while (0)

// Doubles `*capacity`, and returns the elements in their new place.
void *arena_grow(Arena *arena, void *elements, size_t *capacity, size_t size);
