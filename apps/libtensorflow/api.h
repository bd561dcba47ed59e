// TensorFlow's C API on Runnel: the types of its ABI, and what this library's files share.
// Callers compile against TensorFlow's own headers, so the functions are only defined here.
#pragma once

#include "formats/tensorflow/read.h"
#include "proto/tensor.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#define TF_API RN_API
// Exports a function of the same file under a second name.
#define SAME_AS(name, original) TF_API __typeof__(original) name __attribute__((alias(#original)))

// For locks that calls read and compiling writes: a stream of calls must not starve a compilation.
#define WRITERS_FIRST PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP

// ---- Statuses and buffers ----

enum { TF_OK, TF_INVALID_ARGUMENT = 3, TF_UNIMPLEMENTED = 12 };

typedef struct TF_Status {
    int code;
    char *message; // may be NULL
} TF_Status;

typedef struct TF_Buffer {
    const void *data;
    size_t length;
    void (*deallocator)(void *data, size_t length);
} TF_Buffer;

// Takes a fault or OK, and returns whether it was OK. `out` may be NULL.
bool report(TF_Status *out, Status status);
// Gives the buffer a copy.
MUST_CHECK Status buffer_fill(TF_Buffer *buffer, String bytes);
// NULL where there is no memory.
Arena *try_arena(void);

typedef struct TF_SessionOptions {
    int threads;
    bool is_remote;
} TF_SessionOptions;

// ---- Tensors ----

typedef struct Storage Storage;

typedef struct TF_Tensor {
    int data_type;
    int rank;
    int64_t dims[MAX_RANK];
    Storage *storage;
} TF_Tensor;

TF_API void TF_DeleteTensor(TF_Tensor *tensor);
TF_API int64_t TF_TensorElementCount(const TF_Tensor *tensor);
// These two give NULL where there is no memory.
// Another tensor with the same storage.
TF_Tensor *tensor_share(const TF_Tensor *tensor);
TF_Tensor *tensor_copy_out(const rn_tensor *tensor, int data_type);
// For strings, `*owned` is then memory for the caller to free.
MUST_CHECK Status tensor_view(const TF_Tensor *tensor, rn_tensor *view, void **owned);
// Writes the fields of a TensorProto. Faults unwind.
void tensor_encode(Text *out, const TF_Tensor *tensor);

// ---- Graphs ----

typedef struct TF_Operation TF_Operation;

// An output of an operation; TF_Input has the same layout.
typedef struct TF_Output {
    TF_Operation *operation;
    int index;
} TF_Output;

typedef struct TF_Graph {
    Arena *arena;
    pthread_mutex_t lock;
    atomic_int owners;    // the caller, and each session
    ARRAY(String) pieces; // encoded GraphDefs, which make one when joined
    Graph *index;
    ARRAY(TF_Operation *) operations; // in the order of the index's nodes
    Table by_name;
    const char *_Atomic refused_edit; // a call without a status that we did not serve
    // Where it came from a SavedModel.
    String meta_graph;
    Folder *folder;
} TF_Graph;

struct TF_Operation {
    TF_Graph *graph;
    Node *node;
    int inferred_output; // plus one: whose shape is in `inferred`
    Shape *inferred;
};

TF_API TF_Graph *TF_NewGraph(void);
TF_API void TF_DeleteGraph(TF_Graph *graph);
TF_API TF_Operation *TF_GraphOperationByName(TF_Graph *graph, const char *name);
TF_API TF_Operation *TF_GraphNextOperation(TF_Graph *graph, size_t *position);
TF_API int TF_OperationOutputType(TF_Output output);
// Runs `body` under the graph's lock, and catches what unwinds.
MUST_CHECK Status graph_locked(TF_Graph *graph, Status (*body)(void *context), void *context);
// With the lock held. Adds an encoded GraphDef that lives in the graph's arena: all of it or none.
MUST_CHECK Status graph_append(TF_Graph *graph, String piece);
// With the lock held. Compiles the cuts as signatures, of which the last must work.
MUST_CHECK Status graph_compile(TF_Graph *graph, const Cut *cuts, size_t count, int threads,
                                rn_model **model);
// Decodes the node and links its inputs.
MUST_CHECK Status operation_prepare(TF_Operation *operation);
// "node:1"
const char *output_name(Arena *arena, TF_Output output);

// ---- Describing an op, for a graph or for eager execution ----

// The inputs that one call added: one argument of the op.
typedef struct Argument {
    size_t first, count;
} Argument;

typedef struct OpDescription {
    Arena *arena;
    const char *op;
    Table attrs; // of encoded AttrValues, as Text
    ARRAY(int) input_types;
    ARRAY(Argument) arguments;
    Status fault; // the first, from a call that cannot report it
} OpDescription;

// Runs `body`, and keeps its fault.
void description_try(OpDescription *description, Status (*body)(void *context), void *context);
// Writes the op and the attributes of a NodeDef, with those that follow from the inputs.
void description_encode(OpDescription *description, Text *out);

// ---- Sessions ----

typedef struct TF_Session TF_Session;

TF_API TF_Session *TF_NewSession(TF_Graph *graph, const TF_SessionOptions *options,
                                 TF_Status *status);
TF_API void TF_DeleteSession(TF_Session *session, TF_Status *status);

typedef struct Request {
    const TF_Output *inputs, *outputs;
    TF_Operation *const *targets;
    int input_count, output_count, target_count;
    bool frees_shapes; // of the feeds
} Request;

MUST_CHECK Status session_run(TF_Session *session, const Request *request, TF_Tensor *const *inputs,
                              TF_Tensor **outputs);

// Fields of the messages that this library reads and writes without decoding them.
enum { GRAPH_NODE = 1, GRAPH_VERSIONS = 4 };
enum { NODE_NAME = 1, NODE_OP, NODE_INPUT, NODE_DEVICE, NODE_ATTR };
enum { MAP_KEY = 1, MAP_VALUE };
