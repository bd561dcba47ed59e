// Packed weights lie end to end, in the order of their use, on huge pages where they fill one.
#include "ops/weights.h"

#include "base/budget.h"
#include "base/checked.h"
#include "base/pages.h"

typedef struct Pages {
    Budget *budget;
    void *start;
    size_t bytes;
} Pages;

struct Weights {
    Arena *arena;
    Table shared;
    char *cursor;
    size_t room, total, expected;
};

Weights *weights_create(Arena *arena) {
    Weights *weights = NEW(arena, Weights);
    weights->arena = weights->shared.arena = arena;
    return weights;
}

size_t weights_bytes(const Weights *weights) {
    return weights->total;
}

static void free_pages(void *handle) {
    Pages *pages = handle;
    budget_free(pages->budget, pages->start, pages->bytes);
}

void weights_expect(Weights *weights, size_t bytes) {
    weights->expected = weights->total + bytes;
}

bool weights_is_large(const Weights *weights, const Constant *constant) {
    enum { LEAST_BYTES = 512 << 10, SHARE = 12 };
    size_t bytes = constant->data ? 0 : constant_bytes(constant);
    return bytes >= LEAST_BYTES && bytes >= weights->expected / SHARE;
}

// A block of just the size that is still expected ends on small pages, and so wastes no huge one.
static void add_block(Weights *weights, size_t bytes) {
    Pages *pages = NEW(weights->arena, Pages);
    pages->bytes = bytes;
    pages->budget = arena_budget(weights->arena);
    pages->start = budget_allocate(pages->budget, bytes);
    arena_defer(weights->arena, free_pages, pages);
    weights->cursor = pages->start;
    weights->room = bytes;
}

static void *allocate(Weights *weights, size_t bytes) {
    size_t padded = (size_t)round_up((int64_t)bytes, CACHE_LINE);
    int64_t to_come = (int64_t)weights->expected - (int64_t)weights->total;
    size_t block = (size_t)int_max((int64_t)padded, to_come) + CACHE_LINE;
    weights->total += padded;
    if (padded + CACHE_LINE > weights->room) {
        if (!pages_come_zeroed(block)) {
            return memset(arena_buffer(weights->arena, bytes + CACHE_LINE), 0, bytes + CACHE_LINE);
        }
        add_block(weights, block);
    }
    char *start = weights->cursor;
    weights->cursor += padded;
    weights->room -= padded;
    pages_populate(start, padded);
    return start;
}

Packed prepare_packed(Preparation *p, const Constant *source, String form, size_t count,
                      size_t element_size, bool *fresh) {
    Weights *weights = p->weights;
    int64_t bytes = 0;
    if (!CHECKED_MUL(count, element_size, &bytes) || bytes > INT64_MAX / 2) {
        status_unwind(status_out_of_memory());
    }
    *fresh = true;
    if (!source) {
        return (Packed){allocate(weights, bytes), bytes, element_size};
    }
    Text key = {.arena = p->scratch};
    text_append(&key, &source, sizeof source);
    text_append(&key, &bytes, sizeof bytes);
    text_append(&key, form.data, form.size);
    Packed *packed = table_get(&weights->shared, (String){key.data, key.size});
    *fresh = !packed;
    if (!packed) {
        packed = NEW(weights->arena, Packed);
        *packed = (Packed){allocate(weights, bytes), bytes, element_size};
        table_set(&weights->shared, (String){key.data, key.size}, packed);
    }
    return *packed;
}

void weights_stop_sharing(Weights *weights) {
    weights->shared = (Table){.arena = weights->arena};
}

void prepare_consume(Preparation *p, int operand) {
    p->consumed |= operand < 64 ? (uint64_t)1 << operand : 0;
}

const void *weights_keep(Weights *weights, Constant *constant) {
    if (!constant->data) {
        void *data = allocate(weights, constant_bytes(constant));
        constant_read(constant, data);
        constant->data = data;
    }
    return constant->data;
}
