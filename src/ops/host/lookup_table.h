// The entries of a lookup table, as an object of a session's state. A change that unwinds leaves
// every entry whole.
#pragma once

#include "ops/host/key_index.h"
#include "ops/state.h"

typedef struct LookupTable {
    Arena *arena;
    Arena *contents; // NULL until the first reset; replaced when the table is reset or compacted
    KeyIndex index;  // numbers the entries
    DType value_dtype;
    size_t value_width, value_bytes;
    bool is_mutable; // else its strings last as long as it does
    char *values;
    size_t value_capacity;
    size_t discarded; // entries overwritten or removed, whose strings `contents` still holds
    // Strings lie together in blocks that double, so that a large vocabulary gets huge pages.
    char *room;
    size_t room_left, string_bytes;
} LookupTable;

extern const StateKind lookup_table_kind;

// Empties the table, with room for `expected` keys. The caller has set the fields of its values.
void lookup_table_reset(LookupTable *table, DType key_dtype, size_t key_width, size_t expected);
// Adds or overwrites an entry, and copies its strings.
void lookup_table_put(LookupTable *table, const void *key, const void *value);
// The key need not be there.
void lookup_table_remove(LookupTable *table, const void *key);
// Keeps memory in proportion to the entries, however often they change. May move their strings.
void lookup_table_compact(LookupTable *table);

static inline void *lookup_table_value(const LookupTable *table, int64_t number) {
    return table->values + (size_t)number * table->value_bytes;
}
