// Eager execution. An op becomes a graph of one node, whose session its context keeps.
#include "api.h"

enum {
    // Short integer vectors are constants of that graph: they may be axes or shapes.
    MAX_CONSTANT_ELEMENTS = 2 * MAX_RANK,
    // A context that has compiled more starts afresh.
    MAX_CACHED_OPS = 512,
};

typedef struct TFE_Context {
    Arena *arena;
    pthread_rwlock_t lock;
    Table compiled; // by GraphDef
} TFE_Context;

typedef struct Compiled {
    TF_Session *session;
    Request request;
} Compiled;

typedef struct TFE_Op {
    OpDescription description;
    TFE_Context *context;
    ARRAY(TF_Tensor *) inputs;
} TFE_Op;

TF_API TFE_Context *TFE_NewContext(const TF_SessionOptions *options, TF_Status *status) {
    (void)options;
    TFE_Context *context = malloc(sizeof *context);
    Arena *arena = context ? try_arena() : NULL;
    report(status, arena ? OK : status_out_of_memory());
    if (!arena) {
        free(context);
        return NULL;
    }
    *context = (TFE_Context){arena, WRITERS_FIRST, {.arena = arena}};
    return context;
}

TF_API void TFE_DeleteContext(TFE_Context *context) {
    if (context) {
        arena_free(context->arena);
        free(context);
    }
}

static Status start(void *description) {
    OpDescription *d = description;
    d->arena = d->attrs.arena = arena_create(NULL);
    d->op = arena_copy(d->arena, d->op, strlen(d->op));
    return OK;
}

TF_API TFE_Op *TFE_NewOp(TFE_Context *context, const char *name, TF_Status *status) {
    TFE_Op *op = malloc(sizeof *op);
    if (op) {
        *op = (TFE_Op){{.op = name}, context};
        description_try(&op->description, start, &op->description);
    }
    report(status, op ? OK : status_out_of_memory());
    return op;
}

TF_API void TFE_DeleteOp(TFE_Op *op) {
    if (op) {
        rn_status_free(op->description.fault);
        arena_free(op->description.arena);
        free(op);
    }
}

TF_API const char *TFE_OpGetName(const TFE_Op *op, TF_Status *status) {
    report(status, OK);
    return op->description.op;
}

TF_API TFE_Context *TFE_OpGetContext(const TFE_Op *op, TF_Status *status) {
    report(status, OK);
    return op->context;
}

TF_API void TFE_OpSetDevice(TFE_Op *op, const char *device, TF_Status *status) {
    (void)op;
    bool is_cpu = !device || !*device || strcasestr(device, "cpu");
    report(status, is_cpu ? OK : fail(RN_UNSUPPORTED, "there is no device \"%s\"", device));
}

typedef struct Call {
    TFE_Op *op;
    TF_Tensor **tensors;
    int count;
} Call;

static void release_tensor(void *tensor) {
    TF_DeleteTensor(tensor);
}

static Status add_inputs(void *context) {
    const Call *call = context;
    OpDescription *d = &call->op->description;
    ARRAY_PUSH(d->arena, d->arguments, (Argument){d->input_types.count, (size_t)call->count});
    for (int i = 0; i < call->count; i++) {
        REQUIRE(call->tensors[i], RN_INVALID_ARGUMENT, "an input is NULL");
        TF_Tensor *own = tensor_share(call->tensors[i]);
        if (!own) {
            return status_out_of_memory();
        }
        arena_defer(d->arena, release_tensor, own);
        ARRAY_PUSH(d->arena, call->op->inputs, own);
        ARRAY_PUSH(d->arena, d->input_types, own->data_type);
    }
    return OK;
}

static Status own_fault(const TFE_Op *op) {
    return op->description.fault ? status_clone(op->description.fault) : OK;
}

TF_API void TFE_OpAddInputList(TFE_Op *op, TF_Tensor **inputs, int count, TF_Status *status) {
    description_try(&op->description, add_inputs, &(Call){op, inputs, count});
    report(status, own_fault(op));
}

TF_API void TFE_OpAddInput(TFE_Op *op, TF_Tensor *input, TF_Status *status) {
    TFE_OpAddInputList(op, &input, 1, status);
}

static bool is_constant(const TF_Tensor *tensor) {
    return (tensor->data_type == TF__DATA_TYPE__DT_INT32 ||
            tensor->data_type == TF__DATA_TYPE__DT_INT64) &&
           tensor->rank <= 2 && TF_TensorElementCount(tensor) <= MAX_CONSTANT_ELEMENTS;
}

static void put_input_node(Text *out, const char *name, const TF_Tensor *tensor) {
    enum { VALUE_TYPE = 6, VALUE_SHAPE, VALUE_TENSOR };
    bool constant = is_constant(tensor);
    size_t node = wire_open(out, GRAPH_NODE);
    wire_put_bytes(out, NODE_NAME, string_from(name));
    wire_put_bytes(out, NODE_OP, string_from(constant ? "Const" : "PlaceholderV2"));
    size_t entry = wire_open(out, NODE_ATTR);
    wire_put_bytes(out, MAP_KEY, string_from("dtype"));
    size_t value = wire_open(out, MAP_VALUE);
    wire_put_number(out, VALUE_TYPE, WIRE_VARINT, tensor->data_type);
    wire_close(out, value);
    wire_close(out, entry);
    entry = wire_open(out, NODE_ATTR);
    wire_put_bytes(out, MAP_KEY, string_from(constant ? "value" : "shape"));
    value = wire_open(out, MAP_VALUE);
    if (constant) {
        size_t inner = wire_open(out, VALUE_TENSOR);
        tensor_encode(out, tensor);
        wire_close(out, inner);
    } else {
        shape_to_proto(out, VALUE_SHAPE, tensor->rank, tensor->dims);
    }
    wire_close(out, value);
    wire_close(out, entry);
    wire_close(out, node);
}

// The inputs' nodes in order, then the op's.
static String encode_graph(TFE_Op *op) {
    Arena *arena = op->description.arena;
    Text graph = {.arena = arena};
    Text node = {.arena = arena};
    wire_put_bytes(&node, NODE_NAME, string_from(op->description.op));
    for (size_t i = 0; i < op->inputs.count; i++) {
        const char *name = arena_printf(arena, "input_%zu", i);
        put_input_node(&graph, name, op->inputs.at[i]);
        wire_put_bytes(&node, NODE_INPUT, string_from(name));
    }
    description_encode(&op->description, &node);
    wire_put_bytes(&graph, GRAPH_NODE, (String){node.data, node.size});
    return (String){graph.data, graph.size};
}

static void release_session(void *session) {
    TF_DeleteSession(session, NULL);
}

static Status compile(const TFE_Op *op, String bytes, Compiled *compiled) {
    Arena *arena = op->context->arena;
    TF_Graph *graph = TF_NewGraph();
    // One thread, since each session would start a pool of its own.
    compiled->session = graph ? TF_NewSession(graph, &(TF_SessionOptions){1}, NULL) : NULL;
    TF_DeleteGraph(graph);
    if (!compiled->session) {
        return status_out_of_memory();
    }
    arena_defer(arena, release_session, compiled->session);
    TRY(graph_append(graph,
                     (String){arena_copy(graph->arena, bytes.data, bytes.size), bytes.size}));
    TF_Operation **last = &graph->operations.at[op->inputs.count];
    TRY(operation_prepare(*last));
    TF_Output *inputs = NEW_ARRAY(arena, TF_Output, op->inputs.count);
    TF_Output *outputs = NEW_ARRAY(arena, TF_Output, (*last)->node->output_count);
    compiled->request = (Request){inputs, outputs, last, 0, (*last)->node->output_count, 1};
    for (size_t i = 0; i < op->inputs.count; i++) {
        if (!is_constant(op->inputs.at[i])) {
            inputs[compiled->request.input_count++] = (TF_Output){graph->operations.at[i], 0};
        }
    }
    for (int i = 0; i < compiled->request.output_count; i++) {
        outputs[i] = (TF_Output){*last, i};
        REQUIRE(dtype_from_proto(node_output_type((*last)->node, i)) <= DT_STRING, RN_UNSUPPORTED,
                "%s gives a handle, which eager calls cannot hold", op->description.op);
    }
    return OK;
}

// A model may not read files, but a program may.
static Status read_file(Call *call) {
    Arena *arena = call->op->description.arena;
    rn_tensor path = {0};
    void *owned = NULL;
    TRY(tensor_view(call->op->inputs.count == 1 ? call->op->inputs.at[0] : NULL, &path, &owned));
    arena_defer(arena, free, owned);
    const String *name = owned;
    REQUIRE(name && path.rank == 0 && call->count >= 1, RN_INVALID_ARGUMENT,
            "ReadFile takes one string, and gives one");
    String contents;
    TRY(file_load(arena, arena_copy(arena, name->data, name->size), &contents));
    call->tensors[0] = tensor_copy_out(&(rn_tensor){RN_STRING, .data = &contents}, 0);
    call->count = 1;
    return call->tensors[0] ? OK : status_out_of_memory();
}

// With the context's lock held for reading; it is held in one way or the other on return.
static Status execute(void *argument) {
    Call *call = argument;
    TFE_Op *op = call->op;
    TFE_Context *context = op->context;
    TRY(own_fault(op));
    if (strcmp(op->description.op, "ReadFile") == 0) {
        return read_file(call);
    }
    String bytes = encode_graph(op);
    Compiled *compiled = table_get(&context->compiled, bytes);
    if (!compiled) {
        pthread_rwlock_unlock(&context->lock);
        pthread_rwlock_wrlock(&context->lock);
        compiled = table_get(&context->compiled, bytes);
    }
    if (!compiled) {
        if (context->compiled.entries.count >= MAX_CACHED_OPS) {
            arena_reset(context->arena);
            context->compiled = (Table){.arena = context->arena};
        }
        compiled = NEW(context->arena, Compiled);
        TRY(compile(op, bytes, compiled));
        table_set(&context->compiled, bytes, compiled);
    }
    REQUIRE(call->count >= compiled->request.output_count, RN_INVALID_ARGUMENT,
            "%s gives %d results, but there is room for %d", op->description.op,
            compiled->request.output_count, call->count);
    call->count = compiled->request.output_count;
    ARRAY(TF_Tensor *) fed = {0};
    for (size_t i = 0; i < op->inputs.count; i++) {
        if (!is_constant(op->inputs.at[i])) {
            ARRAY_PUSH(op->description.arena, fed, op->inputs.at[i]);
        }
    }
    return session_run(compiled->session, &compiled->request, fed.at, call->tensors);
}

TF_API void TFE_Execute(TFE_Op *op, TF_Tensor **results, int *count, TF_Status *status) {
    Call call = {op, results, *count};
    pthread_rwlock_rdlock(&op->context->lock);
    report(status, status_protect(execute, &call));
    pthread_rwlock_unlock(&op->context->lock);
    *count = call.count;
}
