// Open addressing with linear probing, at most half full.
#include "ops/host/key_index.h"

#include "ops/host/host.h"

// An address, which differs between processes, so a request cannot be made of collisions. No result
// depends on it.
static inline uint64_t seed(void) {
    return (uintptr_t)key_index_create * 0x9e3779b97f4a7c15u;
}

static uint32_t mix(uint64_t bits) {
    bits += seed();
    bits = (bits ^ (bits >> 32)) * 0x9e3779b97f4a7c15u;
    return (uint32_t)(((bits ^ (bits >> 29)) * 0xbf58476d1ce4e5b9u) >> 32);
}

static inline double real_at(const KeyIndex *index, const void *key, size_t i) {
    return index->dtype == DT_F32 ? ((const float *)key)[i] : element_get(index->dtype, key, i);
}

static inline uint32_t hash_key(const KeyIndex *index, const void *key) {
    uint64_t hash = 0;
    if (index->dtype == DT_STRING) {
        const String *strings = key;
        hash = seed();
        for (size_t i = 0; i < index->width; i++) {
            hash = hash_bytes(strings[i].data, strings[i].size, hash);
        }
    } else if (dtype_is_float(index->dtype)) {
        hash = seed();
        for (size_t i = 0; i < index->width; i++) {
            double value = real_at(index, key, i) + 0.0; // -0 becomes 0
            uint64_t bits;
            memcpy(&bits, &value, sizeof bits);
            hash = (hash ^ hash >> 29) * 0x9e3779b97f4a7c15u + bits;
        }
    } else if (index->key_bytes == 4) {
        uint32_t word;
        memcpy(&word, key, sizeof word);
        hash = word;
    } else if (index->key_bytes <= sizeof hash) {
        copy_bytes(&hash, key, index->key_bytes);
    } else {
        hash = hash_bytes(key, index->key_bytes, seed());
    }
    return mix(hash);
}

static inline bool keys_equal(const KeyIndex *index, const void *a, const void *b) {
    if (index->dtype != DT_STRING && !dtype_is_float(index->dtype)) {
        return index->key_bytes == 8   ? memcmp(a, b, 8) == 0
               : index->key_bytes == 4 ? memcmp(a, b, 4) == 0
                                       : memcmp(a, b, index->key_bytes) == 0;
    }
    for (size_t i = 0; i < index->width; i++) {
        if (index->dtype == DT_STRING
                ? !string_equal(((const String *)a)[i], ((const String *)b)[i])
                : real_at(index, a, i) != real_at(index, b, i)) {
            return false;
        }
    }
    return true;
}

bool key_index_equal(const KeyIndex *index, const void *a, const void *b) {
    return keys_equal(index, a, b);
}

static int64_t slot_number(uint64_t slot) {
    return (int64_t)(uint32_t)slot - 1;
}

// The slot that holds the key, or the free one that would.
static inline uint64_t *probe(const KeyIndex *index, const void *key, uint32_t hash) {
    for (size_t at = hash & index->mask;; at = (at + 1) & index->mask) {
        uint64_t slot = index->slots[at];
        if (!slot || (slot >> 32 == hash &&
                      keys_equal(index, key, key_index_at(index, slot_number(slot))))) {
            return &index->slots[at];
        }
    }
}

static void reserve(KeyIndex *index, size_t wanted) {
    if (wanted > MAX_ELEMENTS) {
        status_unwind(fail(RN_EXHAUSTED, "more than %d distinct keys", MAX_ELEMENTS));
    }
    size_t capacity = 8;
    while (capacity < wanted) {
        capacity *= 2;
    }
    char *keys = arena_buffer(index->arena, capacity * index->key_bytes);
    // A small index can afford to be emptier, which saves branches.
    size_t mask = (size_t)int_max(2 * (int64_t)capacity, int_min(64 * (int64_t)capacity, 2048)) - 1;
    uint64_t *slots = NEW_ARRAY(index->arena, uint64_t, mask + 1);
    copy_bytes(keys, index->keys, index->count * index->key_bytes);
    for (size_t i = 0; index->slots && i <= index->mask; i++) {
        if (index->slots[i]) {
            size_t at = (index->slots[i] >> 32) & mask;
            while (slots[at]) {
                at = (at + 1) & mask;
            }
            slots[at] = index->slots[i];
        }
    }
    index->keys = keys;
    index->slots = slots;
    index->capacity = capacity;
    index->mask = mask;
}

KeyIndex key_index_create(Arena *arena, DType dtype, size_t width, size_t expected) {
    KeyIndex index = {
        .arena = arena, .dtype = dtype, .width = width, .key_bytes = width * dtype_size(dtype)};
    reserve(&index, expected);
    return index;
}

int64_t key_index_find(const KeyIndex *index, const void *key) {
    return slot_number(*probe(index, key, hash_key(index, key)));
}

// Slots that, with their keys, stay in the cache unaided.
enum { FEW_SLOTS = 1 << 13 };

// A search in a large index misses the cache up to three times in a row: for its slot, its key and
// that key's bytes. A group takes each of these steps together.
static void hash_group(const KeyIndex *index, const char *keys, int64_t count, uint32_t *hashes) {
    bool has_bytes = index->dtype == DT_STRING && index->width > 0;
    for (int64_t i = 0; has_bytes && i < count; i++) {
        __builtin_prefetch(((const String *)keys)[(size_t)i * index->width].data);
    }
    bool is_integer = index->dtype == DT_I64 && index->width == 1;
    for (int64_t i = 0; i < count; i++) {
        hashes[i] = is_integer ? mix(((const uint64_t *)keys)[i])
                               : hash_key(index, keys + (size_t)i * index->key_bytes);
        __builtin_prefetch(&index->slots[hashes[i] & index->mask]);
    }
    if (index->mask < FEW_SLOTS) {
        return;
    }
    const void *likely[KEY_GROUP];
    int64_t found = 0;
    for (int64_t i = 0; i < count; i++) {
        size_t at = hashes[i] & index->mask;
        while (index->slots[at] && index->slots[at] >> 32 != hashes[i]) {
            at = (at + 1) & index->mask;
        }
        if (index->slots[at]) {
            __builtin_prefetch(likely[found++] =
                                   key_index_at(index, slot_number(index->slots[at])));
        }
    }
    for (int64_t i = 0; has_bytes && i < found; i++) {
        __builtin_prefetch(((const String *)likely[i])->data);
    }
}

void key_index_prefetch(const KeyIndex *index, const void *keys, int64_t count) {
    uint32_t hashes[KEY_GROUP];
    if (index->mask >= FEW_SLOTS) {
        hash_group(index, keys, count, hashes);
    }
}

// Keys may share long strings, so the limit on memory does not bound the time to hash them.
static void poll_among_strings(Evaluation *e, const KeyIndex *index) {
    if (index->dtype == DT_STRING) {
        host_poll(e);
    }
}

// For an int64. Only a slot that another key has taken causes a branch.
static inline int64_t find_integer(const KeyIndex *index, int64_t key, uint32_t hash) {
    for (size_t at = hash;; at++) {
        uint64_t slot = index->slots[at & index->mask];
        int64_t number = slot_number(slot), held = ((const int64_t *)index->keys)[number + !slot];
        if (((uint64_t)(held ^ key) & -(uint64_t)(slot != 0)) == 0) {
            return number;
        }
    }
}

void key_index_find_all(Evaluation *e, const KeyIndex *index, const void *keys, int64_t count,
                        int64_t *numbers) {
    const KeyIndex copy = *index; // which the stores below cannot change
    bool is_integer = copy.dtype == DT_I64 && copy.width == 1 && copy.count > 0;
    if (is_integer && copy.mask < FEW_SLOTS) {
        for (int64_t i = 0; i < count; i++) {
            int64_t key = ((const int64_t *)keys)[i];
            numbers[i] = find_integer(&copy, key, mix((uint64_t)key));
        }
        return;
    }
    for (int64_t start = 0; start < count; start += KEY_GROUP) {
        int64_t size = int_min(KEY_GROUP, count - start);
        const char *group = (const char *)keys + (size_t)start * copy.key_bytes;
        uint32_t hashes[KEY_GROUP];
        poll_among_strings(e, index);
        hash_group(index, group, size, hashes);
        for (int64_t i = 0; i < size; i++) {
            const void *key = group + (size_t)i * copy.key_bytes;
            numbers[start + i] = is_integer ? find_integer(&copy, *(const int64_t *)key, hashes[i])
                                            : slot_number(*probe(&copy, key, hashes[i]));
        }
    }
}

static inline int64_t add_hashed(KeyIndex *index, const void *key, uint32_t hash) {
    if (index->count == index->capacity) {
        reserve(index, index->count + 1);
    }
    uint64_t *slot = probe(index, key, hash);
    if (*slot) {
        return slot_number(*slot);
    }
    // Nothing can find a NaN, and many of them would make one long run of slots.
    if (!dtype_is_float(index->dtype) || keys_equal(index, key, key)) {
        *slot = (uint64_t)hash << 32 | (index->count + 1);
    }
    copy_bytes(key_index_at(index, (int64_t)index->count), key, index->key_bytes);
    return (int64_t)index->count++;
}

int64_t key_index_add(KeyIndex *index, const void *key) {
    return add_hashed(index, key, hash_key(index, key));
}

void key_index_add_all(Evaluation *e, KeyIndex *index, const void *keys, int64_t count,
                       int64_t *numbers) {
    for (int64_t start = 0; start < count; start += KEY_GROUP) {
        int64_t size = int_min(KEY_GROUP, count - start);
        const char *group = (const char *)keys + (size_t)start * index->key_bytes;
        uint32_t hashes[KEY_GROUP];
        poll_among_strings(e, index);
        hash_group(index, group, size, hashes);
        for (int64_t i = 0; i < size; i++) {
            numbers[start + i] = add_hashed(index, group + (size_t)i * index->key_bytes, hashes[i]);
        }
    }
}

void key_index_remove(KeyIndex *index, int64_t number) {
    void *key = key_index_at(index, number);
    size_t hole = (size_t)(probe(index, key, hash_key(index, key)) - index->slots);
    // Later entries of the run move back, unless that would put them before their home.
    for (size_t at = (hole + 1) & index->mask; index->slots[at]; at = (at + 1) & index->mask) {
        size_t home = (index->slots[at] >> 32) & index->mask;
        if (((at - home) & index->mask) >= ((at - hole) & index->mask)) {
            index->slots[hole] = index->slots[at];
            hole = at;
        }
    }
    index->slots[hole] = 0;
    const void *last = key_index_at(index, (int64_t)--index->count);
    if (last != key) {
        uint32_t hash = hash_key(index, last);
        uint64_t *slot = probe(index, last, hash);
        if (*slot) {
            *slot = (uint64_t)hash << 32 | (uint64_t)(number + 1);
        }
        copy_bytes(key, last, index->key_bytes);
    }
}
