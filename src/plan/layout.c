// Laying out the workspace by liveness: in step order, each buffer takes the smallest gap that
// fits.
#include "plan/bound.h"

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

size_t layout_workspace(Arena *scratch, Buffer *buffers, int buffer_count, int step_count) {
    // Lists of the buffers that start and end at each step. Buffer 0 is never among them.
    int *starts = NEW_ARRAY(scratch, int, step_count);
    int *ends = NEW_ARRAY(scratch, int, step_count);
    int *next_start = NEW_ARRAY(scratch, int, buffer_count);
    int *next_end = NEW_ARRAY(scratch, int, buffer_count);
    for (int i = buffer_count - 1; i > 0; i--) {
        if (buffers[i].kind == BUFFER_TEMPORARY && buffers[i].first_step >= 0) {
            next_start[i] = starts[buffers[i].first_step];
            next_end[i] = ends[buffers[i].last_step];
            starts[buffers[i].first_step] = ends[buffers[i].last_step] = i;
        }
    }
    Space space = {scratch};
    for (int step = 0; step < step_count; step++) {
        for (int i = starts[step]; i; i = next_start[i]) {
            buffers[i].offset = take(&space, padded_size(&buffers[i]));
        }
        for (int i = ends[step]; i; i = next_end[i]) {
            give_back(&space, buffers[i].offset, buffers[i].offset + padded_size(&buffers[i]));
        }
    }
    return space.top;
}
