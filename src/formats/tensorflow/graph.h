// A GraphDef, or the body of one of its functions, whose nodes are decoded as they are reached.
#pragma once

#include "formats/tensorflow/attrs.h"
#include "formats/tensorflow/node_def.h"

typedef struct Node Node;

enum { CONTROL_EDGE = -1, MAX_NODE_OUTPUTS = 1 << 16 };

typedef struct Edge {
    Node *node;
    int index; // of an output, or CONTROL_EDGE
} Edge;

typedef ARRAY(Edge) Edges;

// One output argument of an op: `count` tensors from output `first` on.
typedef struct OutputGroup {
    String name;
    int first, count;
    int data_type;
    const Tf__DataType *data_types; // in place of that, one for each tensor
} OutputGroup;

// What the nodes of one op share.
typedef struct NodeKind {
    const struct OpTraits *traits;
    const Tf__OpDef *carried;
    String unplaced_output; // without a definition: the one that functions use, by its name
    OpName *name;           // the importer's
} NodeKind;

struct Node {
    String name;  // terminated
    String bytes; // until it is decoded
    const Tf__NodeDef *def;
    NodeKind *kind; // NULL for a function's argument
    ARRAY(OutputGroup) groups;
    int output_count;
    bool is_open; // its op is not in the table, so it has as many outputs as the graph uses
    bool is_linked;
    Edges inputs;
    // The rest is the importer's.
    struct Translation *translation;
    struct Visit *visit;
    Constant *asset, *asset_path; // where the node stands for the path of an asset
};

// What the graph and its functions share.
typedef struct Library {
    Arena *arena;
    const File *file; // holds the large constants
    int producer;
    Table functions; // of LibraryFunction
    Table ops;       // encoded OpDefs that the model carries, as String
    Table kinds;     // of NodeKind, by op
    NodeDecoder decoder;
} Library;

typedef struct LibraryFunction {
    String bytes;
    const Tf__FunctionDef *def; // without its nodes
    bool is_queued;
} LibraryFunction;

typedef struct Graph {
    Library *library;
    const char *function; // NULL for the outermost graph
    Table nodes;
} Graph;

Graph *graph_create(Arena *arena, const File *file);
// Adds the nodes and functions of a GraphDef, whose bytes must last as long as the arena.
MUST_CHECK Status graph_extend(Graph *graph, String bytes);
// Both, for a graph that must have nodes.
MUST_CHECK Status graph_open(Arena *arena, String bytes, const File *file, Graph **graph);
// Adds the OpDefs of an encoded OpList, for ops that TensorFlow itself lacks.
void graph_add_ops(Graph *graph, String op_list);
MUST_CHECK Status library_decode(Library *library, LibraryFunction *function);
// A function's body. Each argument is a Placeholder in it, and is listed in `arguments`.
MUST_CHECK Status graph_of_function(Library *library, const LibraryFunction *function, Graph *graph,
                                    Edges *arguments);

// Finds "node", "node:1" or "^node"; in a function, "node:argument:1". The node is then decoded.
MUST_CHECK Status graph_find(Graph *graph, const char *name, Edge *edge);
MUST_CHECK Status node_decode(Graph *graph, Node *node);
// Fills `inputs`.
MUST_CHECK Status node_link(Graph *graph, Node *node);
// A DataType; DT_INVALID where the graph does not tell.
int node_output_type(const Node *node, int index);
// What the graph declares.
Shape node_output_shape(const Graph *graph, const Node *node, int index);

static inline bool node_is(const Node *node, const char *op) {
    return strcmp(node->def->op, op) == 0;
}

static inline bool node_is_placeholder(const Node *node) {
    return node_is(node, "Placeholder") || node_is(node, "PlaceholderV2");
}
