// Translating the part of a graph that some tensors need into a function of tf.* ops.
//
// The ops stand in an order that respects control edges. Where TensorFlow 1's Switch and Merge are
// reached, the body is a tf_executor.graph instead.
#pragma once

#include "formats/tensorflow/graph.h"
#include "ir/entry.h"

// On the tf.Const that holds an asset's path: the asset's bytes, a constant that is read on demand.
#define ASSET_BYTES "rn.asset"

// All functions of a model together hold no more ops, before or after inlining.
enum { MAX_MODEL_OPS = 1 << 20 };

typedef struct Importer {
    Module *module;
    Graph *graph;
    Arena *arena;                     // the graph's
    ARRAY(LibraryFunction *) pending; // named by ops, and not yet translated
    Table types;
    size_t op_count;
    size_t resource_count; // of the nodes that define a variable or a table
} Importer;

// A name for callers, and the graph's name for the tensor. "^node" fetches an effect alone.
typedef struct Port {
    const char *key, *tensor;
} Port;
typedef ARRAY(Port) Ports;

typedef struct Cut {
    Ports feeds, fetches;
    bool feeds_placeholders;  // every placeholder that is reached is an input, by its tensor's name
    bool blanks_placeholders; // every placeholder that is reached is an empty string
    bool frees_shapes;        // feeds take any shape, whatever the graph declares
} Cut;

// Adds the function, and those that it calls. A fault of the graph stays with it as ENTRY_FAULT.
MUST_CHECK Status import_signature(Importer *importer, const char *key, const Cut *cut);
// The same for the tensors that the options name, with the key "". Without outputs, it fetches all
// that nothing uses; without inputs, it feeds the placeholders.
MUST_CHECK Status import_named_tensors(Importer *importer, const rn_options *options);
// Adds an ENTRY_INITIALIZER.
MUST_CHECK Status import_initializer(Importer *importer, const char *name, const Cut *cut);
// A bare graph has no init op. This adds one that fills the immutable tables that have been
// reached.
MUST_CHECK Status import_table_initializers(Importer *importer);
// The `shared_name` that the op of a variable's or table's node has.
const char *resource_name_of(const Graph *graph, const Node *node);
