// Storing the entries of lookup tables. Each change takes all its memory before it changes any.
#include "ops/host/lookup_table.h"

#include "ops/host/host.h"

// A table like `model` without entries, whose contents are new in `arena`.
static LookupTable empty_like(const LookupTable *model, Arena *arena, size_t expected) {
    Arena *contents = arena_create(arena);
    return (LookupTable){
        arena,
        contents,
        key_index_create(contents, model->index.dtype, model->index.width, expected),
        model->value_dtype,
        model->value_width,
        model->value_bytes,
        model->is_mutable};
}

static void replace(LookupTable *table, LookupTable by) {
    arena_free(table->contents);
    *table = by;
}

void lookup_table_reset(LookupTable *table, DType key_dtype, size_t key_width, size_t expected) {
    LookupTable model = *table;
    model.index = (KeyIndex){.dtype = key_dtype, .width = key_width};
    replace(table, empty_like(&model, table->arena, expected));
}

static size_t terminated_bytes(DType dtype, const void *elements, size_t count) {
    size_t bytes = 0;
    for (size_t i = 0; dtype == DT_STRING && i < count; i++) {
        bytes += ((const String *)elements)[i].size + 1;
    }
    return bytes;
}

static void make_room(LookupTable *table, const void *key, const void *value) {
    const KeyIndex *index = &table->index;
    if (index->count == table->value_capacity) {
        size_t capacity = index->count < index->capacity ? index->capacity : 2 * index->count;
        char *values = arena_buffer(table->contents, capacity * table->value_bytes);
        copy_bytes(values, table->values, index->count * table->value_bytes);
        table->values = values;
        table->value_capacity = capacity;
    }
    size_t bytes = terminated_bytes(index->dtype, key, index->width) +
                   terminated_bytes(table->value_dtype, value, table->value_width);
    if (bytes > table->room_left) {
        table->room = arena_buffer(table->contents, table->string_bytes + bytes);
        table->room_left = table->string_bytes + bytes;
    }
}

static void own_strings(LookupTable *table, DType dtype, void *elements, size_t count) {
    String *strings = elements;
    for (size_t i = 0; dtype == DT_STRING && i < count; i++) {
        size_t size = strings[i].size;
        copy_bytes(table->room, strings[i].data, size);
        table->room[size] = '\0';
        strings[i].data = table->room;
        table->room += size + 1;
        table->room_left -= size + 1;
        table->string_bytes += size + 1;
    }
}

void lookup_table_put(LookupTable *table, const void *key, const void *value) {
    KeyIndex *index = &table->index;
    size_t before = index->count;
    make_room(table, key, value);
    int64_t number = key_index_add(index, key);
    if (index->count > before) {
        own_strings(table, index->dtype, key_index_at(index, number), index->width);
    } else {
        table->discarded++;
    }
    void *place = lookup_table_value(table, number);
    copy_bytes(place, value, table->value_bytes);
    own_strings(table, table->value_dtype, place, table->value_width);
}

void lookup_table_remove(LookupTable *table, const void *key) {
    int64_t number = key_index_find(&table->index, key);
    if (number >= 0) {
        key_index_remove(&table->index, number);
        memmove(lookup_table_value(table, number),
                lookup_table_value(table, (int64_t)table->index.count), table->value_bytes);
        table->discarded++;
    }
}

static LookupTable copy_of(const LookupTable *table, Arena *arena) {
    LookupTable copy = empty_like(table, arena, table->index.count);
    for (int64_t i = 0; i < (int64_t)table->index.count; i++) {
        lookup_table_put(&copy, key_index_at(&table->index, i), lookup_table_value(table, i));
    }
    return copy;
}

void lookup_table_compact(LookupTable *table) {
    enum { SLACK = 1024 };
    if ((table->index.dtype == DT_STRING || table->value_dtype == DT_STRING) &&
        table->discarded > table->index.count + SLACK) {
        replace(table, copy_of(table, table->arena));
    }
}

static void *create_table(Arena *arena, const void *original) {
    const LookupTable *from = original;
    LookupTable *table = NEW(arena, LookupTable);
    *table = from && from->contents ? copy_of(from, arena) : (LookupTable){arena};
    return table;
}

const StateKind lookup_table_kind = {"table", create_table};
