// A hash index that numbers distinct keys in order of arrival. A key is a row of tensor elements,
// compared as TensorFlow compares them: zeros are equal, and NaN equals nothing.
#pragma once

#include "ops/op.h"

typedef struct KeyIndex {
    Arena *arena;
    DType dtype;
    size_t width, key_bytes;
    char *keys; // `count` of them; the bytes of strings stay with the caller
    size_t count, capacity;
    uint64_t *slots; // 32 bits of the hash, above the key's number plus one; 0 is free
    size_t mask;
} KeyIndex;

// Keys whose cache misses overlap, and whose lines then still lie in the first cache.
enum { KEY_GROUP = 64 };

// With room for `expected` keys of `width` elements before it grows.
KeyIndex key_index_create(Arena *arena, DType dtype, size_t width, size_t expected);
// The key's number, or -1. Threads may look up together.
int64_t key_index_find(const KeyIndex *index, const void *key);
// The same for many keys, whose cache misses overlap. It polls among strings.
void key_index_find_all(Evaluation *e, const KeyIndex *index, const void *keys, int64_t count,
                        int64_t *numbers);
// Brings into the cache what finding or adding up to KEY_GROUP keys will read.
void key_index_prefetch(const KeyIndex *index, const void *keys, int64_t count);
// The key's number, which for a new key is the count before the call.
int64_t key_index_add(KeyIndex *index, const void *key);
// The same for many keys in order, as key_index_find_all() takes them.
void key_index_add_all(Evaluation *e, KeyIndex *index, const void *keys, int64_t count,
                       int64_t *numbers);
// The last key takes the number of the removed one.
void key_index_remove(KeyIndex *index, int64_t number);

static inline void *key_index_at(const KeyIndex *index, int64_t number) {
    return index->keys + (size_t)number * index->key_bytes;
}

bool key_index_equal(const KeyIndex *index, const void *a, const void *b);
