// A graph is its encoded GraphDef, with the importer's index over it.
#include "api.h"

#include "api/regrow.h"

static Status create(void *context) {
    TF_Graph **made = context;
    Arena *arena = (*made)->arena;
    TF_Graph *graph = NEW(arena, TF_Graph);
    *graph = (TF_Graph){arena,
                        PTHREAD_MUTEX_INITIALIZER,
                        1,
                        .index = graph_create(arena, NULL),
                        .by_name = {.arena = arena},
                        .folder = folder_create(arena, NULL)};
    *made = graph;
    return OK;
}

TF_Graph *TF_NewGraph(void) {
    TF_Graph seed = {try_arena()};
    TF_Graph *graph = &seed;
    if (!seed.arena || !report(NULL, status_protect(create, &graph))) {
        arena_free(seed.arena);
    }
    return graph == &seed ? NULL : graph;
}

void TF_DeleteGraph(TF_Graph *graph) {
    if (graph && atomic_fetch_sub(&graph->owners, 1) == 1) {
        arena_free(graph->arena);
    }
}

Status graph_locked(TF_Graph *graph, Status (*body)(void *context), void *context) {
    pthread_mutex_lock(&graph->lock);
    Status status = status_protect(body, context);
    pthread_mutex_unlock(&graph->lock);
    return status;
}

Status graph_append(TF_Graph *graph, String piece) {
    // A trial finds the faults, so that the graph's own index takes all or nothing.
    Arena *scratch = arena_create(graph->arena);
    Graph *trial = graph_create(scratch, NULL);
    Status status = graph->operations.count ? graph_extend(trial, piece) : OK;
    for (size_t i = 0; !status && i < trial->nodes.entries.count; i++) {
        String name = trial->nodes.entries.at[i].key;
        if (table_get(&graph->by_name, name)) {
            status = fail(RN_INVALID_ARGUMENT, "the graph already has a node \"%s\"", name.data);
        }
    }
    arena_free(scratch);
    TRY(status);
    if (!graph->operations.count) {
        graph->index = graph_create(graph->arena, NULL);
    }
    TRY(graph_extend(graph->index, piece));
    ARRAY_PUSH(graph->arena, graph->pieces, piece);
    const Table *nodes = &graph->index->nodes;
    for (size_t i = graph->operations.count; i < nodes->entries.count; i++) {
        TF_Operation *operation = NEW(graph->arena, TF_Operation);
        *operation = (TF_Operation){graph, nodes->entries.at[i].value};
        ARRAY_PUSH(graph->arena, graph->operations, operation);
        table_set(&graph->by_name, operation->node->name, operation);
    }
    return OK;
}

static String joined(const TF_Graph *graph, Arena *scratch) {
    if (graph->pieces.count == 1) {
        return graph->pieces.at[0];
    }
    Text all = {.arena = scratch};
    for (size_t i = 0; i < graph->pieces.count; i++) {
        text_append(&all, graph->pieces.at[i].data, graph->pieces.at[i].size);
    }
    return (String){text_string(&all), all.size};
}

Status graph_compile(TF_Graph *graph, const Cut *cuts, size_t count, int threads,
                     rn_model **model) {
    Arena *scratch = arena_create(graph->arena);
    String bytes = joined(graph, scratch);
    const char *name = graph->folder->path ? graph->folder->path : "the graph";
    GraphCuts request = {file_from_memory(scratch, name, bytes.data, bytes.size), graph->meta_graph,
                         graph->folder, cuts, count};
    rn_options options = {arena_printf(scratch, "%zu", count - 1), .threads = threads};
    Status status =
        model_load_source(&(Source){name, .options = &options, .cuts = &request}, model);
    arena_free(scratch);
    return status;
}

const char *output_name(Arena *arena, TF_Output output) {
    return arena_printf(arena, "%s:%d", output.operation->node->name.data, output.index);
}

TF_API TF_Operation *TF_GraphOperationByName(TF_Graph *graph, const char *name) {
    pthread_mutex_lock(&graph->lock);
    TF_Operation *operation = table_get(&graph->by_name, string_from(name));
    pthread_mutex_unlock(&graph->lock);
    return operation;
}

TF_API TF_Operation *TF_GraphNextOperation(TF_Graph *graph, size_t *position) {
    pthread_mutex_lock(&graph->lock);
    TF_Operation *operation =
        *position < graph->operations.count ? graph->operations.at[(*position)++] : NULL;
    pthread_mutex_unlock(&graph->lock);
    return operation;
}

typedef struct Export {
    TF_Graph *graph;
    TF_Buffer *buffer;
    bool versions_only;
} Export;

static Status export_graph(void *context) {
    const Export *job = context;
    Arena *scratch = arena_create(job->graph->arena);
    String bytes = joined(job->graph, scratch);
    Status status =
        buffer_fill(job->buffer, job->versions_only ? wire_find(bytes, GRAPH_VERSIONS) : bytes);
    arena_free(scratch);
    return status;
}

TF_API void TF_GraphToGraphDef(TF_Graph *graph, TF_Buffer *buffer, TF_Status *status) {
    report(status, graph_locked(graph, export_graph, &(Export){graph, buffer, false}));
}

TF_API void TF_GraphVersions(TF_Graph *graph, TF_Buffer *buffer, TF_Status *status) {
    report(status, graph_locked(graph, export_graph, &(Export){graph, buffer, true}));
}

typedef struct ShapeQuery {
    TF_Output output;
    Shape shape;
} ShapeQuery;

// Compiling tells what the graph does not declare. Where that fails, the shape is unknown.
static Shape infer_shape(TF_Output output) {
    TF_Graph *graph = output.operation->graph;
    Port port = {"", output_name(graph->arena, output)};
    Cut cut = {.fetches = {&port, 1}, .feeds_placeholders = true};
    rn_model *model = NULL;
    Shape shape = UNKNOWN_SHAPE;
    if (report(NULL, graph_compile(graph, &cut, 1, 1, &model))) {
        const rn_tensor_info *info = rn_signature_output(rn_model_signature(model, 0), 0);
        shape.rank = info->rank;
        for (int i = 0; i < info->rank; i++) {
            shape.dims[i] = info->dims[i];
        }
    }
    rn_model_free(model);
    return shape;
}

static Status find_shape(void *context) {
    ShapeQuery *query = context;
    TF_Operation *operation = query->output.operation;
    TF_Graph *graph = operation->graph;
    int index = query->output.index;
    TRY(node_decode(graph->index, operation->node));
    REQUIRE(index >= 0 && index < operation->node->output_count, RN_INVALID_ARGUMENT,
            "node \"%s\" has no output %d", operation->node->name.data, index);
    query->shape = node_output_shape(graph->index, operation->node, index);
    if (query->shape.rank == RANK_UNKNOWN && !node_is_placeholder(operation->node)) {
        if (operation->inferred_output != index + 1) {
            operation->inferred =
                operation->inferred ? operation->inferred : NEW(graph->arena, Shape);
            *operation->inferred = infer_shape(query->output);
            operation->inferred_output = index + 1;
        }
        query->shape = *operation->inferred;
    }
    return OK;
}

TF_API int TF_GraphGetTensorNumDims(TF_Graph *graph, TF_Output output, TF_Status *status) {
    ShapeQuery query = {output};
    return report(status, graph_locked(graph, find_shape, &query)) ? query.shape.rank : -1;
}

TF_API void TF_GraphGetTensorShape(TF_Graph *graph, TF_Output output, int64_t *dims, int rank,
                                   TF_Status *status) {
    ShapeQuery query = {output};
    if (!report(status, graph_locked(graph, find_shape, &query))) {
        return;
    }
    if (rank != query.shape.rank) {
        report(status, fail(RN_INVALID_ARGUMENT, "the rank is %d, not %d", query.shape.rank, rank));
        return;
    }
    for (int i = 0; i < rank; i++) {
        dims[i] = query.shape.dims[i] < 0 ? -1 : query.shape.dims[i];
    }
}
