// Reading FlatBuffers from a file, a page at a time, so that weights stay on disk. Every offset and
// size is checked; a call unwinds with RN_INVALID_MODEL where one is out of bounds.
#pragma once

#include "base/file.h"

typedef struct FlatFile FlatFile;

// All zeros is an absent table, whose fields are all absent.
typedef struct FlatTable {
    FlatFile *file;
    uint64_t position, vtable;
    int field_count;
} FlatTable;

// All zeros is the empty vector.
typedef struct FlatVector {
    FlatFile *file;
    uint64_t position; // of the first element
    size_t count, element_size;
} FlatVector;

// `arena` holds the pages, and the strings that are read.
FlatFile *flat_open(Arena *arena, const File *file);
// The root table of a buffer that begins at `start`.
FlatTable flat_root(FlatFile *file, uint64_t start);
// Any range of the file, as a vector of bytes.
FlatVector flat_range(FlatFile *file, uint64_t position, uint64_t size);

// Fields go by their slot in the schema. Integers of 1 byte and more are read as signed.
int64_t flat_int(FlatTable table, int slot, size_t size, int64_t fallback);
float flat_float(FlatTable table, int slot, float fallback);
FlatTable flat_table(FlatTable table, int slot);
FlatVector flat_vector(FlatTable table, int slot, size_t element_size);
// Terminated; empty where absent.
String flat_string(FlatTable table, int slot);

static inline FlatVector flat_tables(FlatTable table, int slot) {
    return flat_vector(table, slot, sizeof(uint32_t));
}

int64_t flat_int_at(FlatVector vector, size_t index);
float flat_float_at(FlatVector vector, size_t index);
FlatTable flat_table_at(FlatVector vector, size_t index);
// All the elements, as they are stored.
void flat_read(FlatVector vector, void *out);
// The same, but not counted against the limit on rereading: compiling decides how often.
void flat_read_weights(FlatVector vector, void *out);
// A terminated copy of all the elements.
String flat_bytes(FlatVector vector);
