// A hash table from byte strings to pointers, in an arena.
#pragma once

#include "base/text.h"

typedef struct TableEntry {
    String key; // the table's own copy, terminated
    void *value;
    uint64_t hash;
} TableEntry;

// Start with {.arena = arena}. `entries` lists them in order of insertion.
typedef struct Table {
    Arena *arena;
    ARRAY(TableEntry) entries;
    uint32_t *slots;
    size_t slot_count;
} Table;

// The key for any object without padding, such as a pointer variable or an array of integers.
#define KEY_OF(object) ((String){(const char *)&(object), sizeof(object)})

// NULL where absent. Threads may look up together.
void *table_get(const Table *table, String key);
// Finds the entry, or adds one whose value is NULL. Valid until the next addition.
TableEntry *table_entry(Table *table, String key);
void table_set(Table *table, String key, const void *value);

// Fast, and the same in every process; not cryptographic.
uint64_t hash_bytes(const void *data, size_t size, uint64_t seed);
