// A .tflite file's tensors and signatures by index, as LiteRT's Python interface shows them.
#pragma once

#include "base/file.h"
#include "ir/type.h"

typedef struct OutlineTensor {
    const char *name;
    const Type *type; // with the shape that the file stores
    Shape signature;  // with its free sizes
} OutlineTensor;

typedef struct OutlinePort {
    const char *name; // NULL for a subgraph's own
    int64_t tensor;
} OutlinePort;

typedef ARRAY(OutlinePort) OutlinePorts;

typedef struct OutlineGraph {
    ARRAY(OutlineTensor) tensors;
    OutlinePorts inputs, outputs;
} OutlineGraph;

typedef struct OutlineSignature {
    const char *key;
    int64_t graph;
    OutlinePorts inputs, outputs;
} OutlineSignature;

// There is at least one subgraph, and every index is in range.
typedef struct Outline {
    ARRAY(OutlineGraph) graphs;
    ARRAY(OutlineSignature) signatures;
    bool has_state;
} Outline;

MUST_CHECK Status tflite_outline(Arena *arena, const File *file, Outline *outline);
