// Writing FlatBuffers: build a tree of tables and vectors in an arena, then lay it out.
#pragma once

#include "ir/constant.h"

typedef struct FlatNode FlatNode;

FlatNode *flat_new_table(Arena *arena);
// Fields go by their slot in the schema, and are set in any order, once each.
void flat_set_int(FlatNode *table, int slot, size_t size, int64_t value);
void flat_set_float(FlatNode *table, int slot, float value);
// Returns the child.
FlatNode *flat_set_child(FlatNode *table, int slot, FlatNode *child);

// A vector of tables. Appending returns the new element's index.
FlatNode *flat_new_list(Arena *arena);
int32_t flat_append(FlatNode *list, FlatNode *table);

// A vector of scalars, which is copied.
FlatNode *flat_new_vector(Arena *arena, const void *data, size_t count, size_t element_size);
FlatNode *flat_new_string(Arena *arena, String text);
// A vector of the bytes of a plain constant, which is read only when the tree is laid out.
FlatNode *flat_new_constant(Arena *arena, const Constant *constant);

// The finished buffer, in the root's arena. Unwinds if it passes the format's limit of 2 GiB.
String flat_finish(const FlatNode *root, const char identifier[4]);
