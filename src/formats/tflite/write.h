// Writing .tflite files from functions that passes/raise has raised.
//
// A raised function holds constants and LiteRT's builtins, with attributes as schema.h names them.
// `tfl.while` and `tfl.if` have regions that end with `rn.yield`, and may use values around them.
#pragma once

#include "ir/entry.h"

typedef struct TfliteContents {
    Op *const *signatures; // the first is the file's main subgraph
    size_t count;
    Op *initializer; // may be NULL
} TfliteContents;

// The key that the file gives a signature. Terminated.
String tflite_signature_key(const Op *function);

// The bytes of the file, in `arena`. If `indices` is not NULL, it gains an entry for each value of
// the main subgraph: the index of its tensor, plus one. Unwinds on a fault.
String tflite_write(Arena *arena, TfliteContents contents, Table *indices);
