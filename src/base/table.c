// A hash table with open addressing over a list of entries.
#include "base/table.h"

static uint64_t mix(uint64_t state) {
    state *= 0x9e3779b97f4a7c15;
    state ^= state >> 32;
    state *= 0xd6e8feb86659fd93;
    return state ^ (state >> 29);
}

// Long data goes through several states, which do not wait for each other.
typedef uint64_t Stripe[4];

static uint64_t hash_stripes(const unsigned char *bytes, size_t size, uint64_t state) {
    Stripe states = {state, state + 1, state + 2, state + 3};
    for (size_t at = 0; at < size; at += sizeof states) {
        Stripe words;
        memcpy(words, bytes + at, sizeof words);
#pragma GCC unroll 4
        for (size_t i = 0; i < COUNT_OF(states); i++) {
            states[i] = mix(states[i] ^ words[i]);
        }
    }
    for (size_t i = 0; i < COUNT_OF(states); i++) {
        state = mix(state ^ states[i]);
    }
    return state;
}

uint64_t hash_bytes(const void *data, size_t size, uint64_t seed) {
    const unsigned char *bytes = data;
    uint64_t state = mix(seed + size);
    if (size >= 2 * sizeof(Stripe)) {
        size_t whole = size - size % sizeof(Stripe);
        state = hash_stripes(bytes, whole, state);
        bytes += whole;
        size -= whole;
    }
    for (; size >= sizeof state; bytes += sizeof state, size -= sizeof state) {
        uint64_t word = 0;
        memcpy(&word, bytes, sizeof word);
        state = mix(state ^ word);
    }
    uint64_t tail = 0;
    for (size_t i = 0; i < size; i++) {
        tail = tail << 8 | bytes[i];
    }
    return mix(state ^ tail);
}

// Seeded by an address, which differs between processes, so a file cannot be made of collisions.
static uint64_t hash_key(String key) {
    return hash_bytes(key.data, key.size, (uintptr_t)hash_key);
}

// The slot that holds the key, or else the empty one where it belongs. Slots count entries from 1.
static uint32_t *find_slot(const Table *table, String key, uint64_t hash) {
    size_t mask = table->slot_count - 1;
    for (size_t i = hash & mask;; i = (i + 1) & mask) {
        if (!table->slots[i]) {
            return &table->slots[i];
        }
        const TableEntry *entry = &table->entries.at[table->slots[i] - 1];
        if (entry->hash == hash && string_equal(entry->key, key)) {
            return &table->slots[i];
        }
    }
}

void *table_get(const Table *table, String key) {
    uint32_t slot = table->slot_count ? *find_slot(table, key, hash_key(key)) : 0;
    return slot ? table->entries.at[slot - 1].value : NULL;
}

static void grow(Table *table) {
    size_t count = table->slot_count ? 2 * table->slot_count : 16;
    table->slots = NEW_ARRAY(table->arena, uint32_t, count);
    table->slot_count = count;
    for (size_t i = 0; i < table->entries.count; i++) {
        const TableEntry *entry = &table->entries.at[i];
        *find_slot(table, entry->key, entry->hash) = (uint32_t)i + 1;
    }
}

TableEntry *table_entry(Table *table, String key) {
    if (2 * table->entries.count >= table->slot_count) {
        grow(table);
    }
    uint64_t hash = hash_key(key);
    uint32_t *slot = find_slot(table, key, hash);
    if (!*slot) {
        String copy = {arena_copy(table->arena, key.data, key.size), key.size};
        ARRAY_PUSH(table->arena, table->entries, (TableEntry){copy, NULL, hash});
        *slot = (uint32_t)table->entries.count;
    }
    return &table->entries.at[*slot - 1];
}

void table_set(Table *table, String key, const void *value) {
    table_entry(table, key)->value = (void *)value;
}
