// Laying out the workspace by liveness: in step order, each buffer takes the smallest gap that
// fits.
#include "plan/layout.h"

#include "base/checked.h"
#include "base/pages.h"

typedef struct Gap {
    size_t start, end;
    struct Gap *next;
} Gap;

typedef struct Space {
    Arena *arena;
    Gap *gaps; // by address
    size_t top;
} Space;

// Gaps past this many are not reused, which keeps the search short.
enum { MAX_GAPS = 256 };

static size_t take(Space *space, size_t bytes) {
    Gap **best = NULL;
    Gap **last = NULL;
    for (Gap **link = &space->gaps; *link; last = link, link = &(*link)->next) {
        size_t size = (*link)->end - (*link)->start;
        if (size >= bytes && (!best || size < (*best)->end - (*best)->start)) {
            best = link;
        }
    }
    if (!best) {
        size_t start = space->top;
        if (last && (*last)->end == space->top) {
            start = (*last)->start;
            *last = NULL;
        }
        space->top = start + bytes;
        return start;
    }
    size_t start = (*best)->start;
    (*best)->start += bytes;
    if ((*best)->start == (*best)->end) {
        *best = (*best)->next;
    }
    return start;
}

static void give_back(Space *space, size_t start, size_t end) {
    Gap **link = &space->gaps;
    int count = 0;
    for (; *link && (*link)->end < start; count++) {
        link = &(*link)->next;
    }
    Gap *gap = *link;
    if (gap && gap->end == start) {
        bool meets_next = gap->next && gap->next->start == end;
        gap->end = meets_next ? gap->next->end : end;
        gap->next = meets_next ? gap->next->next : gap->next;
    } else if (gap && gap->start == end) {
        gap->start = start;
    } else if (count < MAX_GAPS) {
        *link = NEW(space->arena, Gap);
        **link = (Gap){start, end, gap};
    }
}

static size_t padded_size(const Buffer *buffer) {
    return (size_t)round_up(int_max((int64_t)buffer->bytes, 1), CACHE_LINE);
}

// Lists of the temporaries that start and end at each step. Buffer 0 is never among them.
typedef struct Lives {
    int *starts, *ends, *next_start, *next_end;
} Lives;

static Lives list_lives(Arena *scratch, const Buffer *buffers, int buffer_count, int step_count) {
    Lives lives = {NEW_ARRAY(scratch, int, step_count), NEW_ARRAY(scratch, int, step_count),
                   NEW_ARRAY(scratch, int, buffer_count), NEW_ARRAY(scratch, int, buffer_count)};
    for (int i = buffer_count - 1; i > 0; i--) {
        if (buffers[i].kind == BUFFER_TEMPORARY && buffers[i].first_step >= 0) {
            lives.next_start[i] = lives.starts[buffers[i].first_step];
            lives.next_end[i] = lives.ends[buffers[i].last_step];
            lives.starts[buffers[i].first_step] = lives.ends[buffers[i].last_step] = i;
        }
    }
    return lives;
}

size_t layout_workspace(Arena *scratch, Buffer *buffers, int buffer_count, int step_count) {
    Lives lives = list_lives(scratch, buffers, buffer_count, step_count);
    Space space = {scratch};
    for (int step = 0; step < step_count; step++) {
        for (int i = lives.starts[step]; i; i = lives.next_start[i]) {
            buffers[i].offset = take(&space, padded_size(&buffers[i]));
        }
        for (int i = lives.ends[step]; i; i = lives.next_end[i]) {
            give_back(&space, buffers[i].offset, buffers[i].offset + padded_size(&buffers[i]));
        }
    }
    return space.top;
}

// Removes the latest of the `free` buffers that has so many bytes, and returns it; or 0.
static int take_same_size(const Buffer *buffers, int *free, int *count, size_t bytes) {
    for (int at = *count - 1; at >= 0 && at >= *count - MAX_GAPS; at--) {
        int index = free[at];
        if (buffers[index].bytes == bytes) {
            free[at] = free[--*count];
            return index;
        }
    }
    return 0;
}

void layout_for_threads(Arena *scratch, Bound *bound, size_t most_bytes) {
    Buffer *buffers = (Buffer *)bound->buffers;
    Lives lives = list_lives(scratch, buffers, bound->buffer_count, bound->step_count);
    size_t *offsets = NEW_ARRAY(scratch, size_t, bound->buffer_count);
    int *free = NEW_ARRAY(scratch, int, bound->buffer_count);
    int free_count = 0;
    size_t top = 0;
    for (int step = 0; step < bound->step_count; step++) {
        for (int i = lives.starts[step]; i; i = lives.next_start[i]) {
            int same = take_same_size(buffers, free, &free_count, buffers[i].bytes);
            offsets[i] = same ? offsets[same] : top;
            top += same ? 0 : padded_size(&buffers[i]);
        }
        for (int i = lives.ends[step]; i; i = lives.next_end[i]) {
            free[free_count++] = i;
        }
    }
    if (top > most_bytes) {
        return;
    }
    bound->workspace_bytes = top;
    for (int i = 0; i < bound->buffer_count; i++) {
        buffers[i].offset = offsets[i];
    }
}
