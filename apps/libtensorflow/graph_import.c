// Adding a GraphDef to a graph, and loading a SavedModel.
#include "api.h"

#include "formats/recognise.h"

// A tensor of the GraphDef, or with CONTROL_EDGE an operation.
typedef struct Named {
    const char *name;
    int index;
    TF_Output replacement;
} Named;

typedef ARRAY(Named) NamedList;

typedef struct ImportOptions {
    Arena *arena;
    NamedList prefix; // the last one counts
    NamedList mappings, outputs, operations;
    Status fault;
} ImportOptions;

typedef struct ImportResults {
    TF_Output *outputs;
    TF_Operation **operations;
    int output_count, operation_count;
    // The mappings of nodes that the GraphDef neither has nor reads.
    ARRAY(const char *) unused_names;
    ARRAY(int) unused_indices;
} ImportResults;

TF_API ImportOptions *TF_NewImportGraphDefOptions(void) {
    return calloc(1, sizeof(ImportOptions));
}

TF_API void TF_DeleteImportGraphDefOptions(ImportOptions *options) {
    if (options) {
        rn_status_free(options->fault);
        arena_free(options->arena);
        free(options);
    }
}

typedef struct Addition {
    ImportOptions *options;
    NamedList *list;
    Named named;
} Addition;

static Status push_named(void *context) {
    Addition *job = context;
    Arena *arena = job->options->arena ? job->options->arena : arena_create(NULL);
    job->options->arena = arena;
    job->named.name = arena_copy(arena, job->named.name, strlen(job->named.name));
    ARRAY_PUSH(arena, *job->list, job->named);
    return OK;
}

static void add(ImportOptions *options, NamedList *list, Named named) {
    if (!options->fault) {
        options->fault = status_protect(push_named, &(Addition){options, list, named});
    }
}

static void refuse(ImportOptions *options, bool wanted, const char *what) {
    if (wanted && !options->fault) {
        options->fault = fail(RN_UNSUPPORTED, "Runnel does not import graphs with %s", what);
    }
}

TF_API void TF_ImportGraphDefOptionsSetPrefix(ImportOptions *options, const char *prefix) {
    add(options, &options->prefix, (Named){prefix});
}

TF_API void TF_ImportGraphDefOptionsAddInputMapping(ImportOptions *options, const char *name,
                                                    int index, TF_Output replacement) {
    add(options, &options->mappings, (Named){name, index, replacement});
}

TF_API void TF_ImportGraphDefOptionsRemapControlDependency(ImportOptions *options, const char *name,
                                                           TF_Operation *replacement) {
    add(options, &options->mappings, (Named){name, CONTROL_EDGE, {replacement, CONTROL_EDGE}});
}

TF_API void TF_ImportGraphDefOptionsAddReturnOutput(ImportOptions *options, const char *name,
                                                    int index) {
    add(options, &options->outputs, (Named){name, index});
}

TF_API void TF_ImportGraphDefOptionsAddReturnOperation(ImportOptions *options, const char *name) {
    add(options, &options->operations, (Named){name, CONTROL_EDGE});
}

TF_API void TF_ImportGraphDefOptionsAddControlDependency(ImportOptions *options,
                                                         TF_Operation *operation) {
    refuse(options, operation != NULL, "added control dependencies");
}

TF_API int TF_ImportGraphDefOptionsNumReturnOutputs(const ImportOptions *options) {
    return (int)options->outputs.count;
}

TF_API int TF_ImportGraphDefOptionsNumReturnOperations(const ImportOptions *options) {
    return (int)options->operations.count;
}

typedef struct Import {
    TF_Graph *graph;
    String bytes;
    const ImportOptions *options;
    const char *prefix; // empty, or with a slash at its end
    ImportResults *results;
    bool *is_used; // for each mapping
} Import;

static const Named *find_mapping(const ImportOptions *options, String node, int index) {
    for (size_t i = options->mappings.count; i-- > 0;) {
        if (options->mappings.at[i].index == index &&
            string_is(node, options->mappings.at[i].name)) {
            return &options->mappings.at[i];
        }
    }
    return NULL;
}

static void put_input(const Import *job, Text *out, String input) {
    bool control = input.size && *input.data == '^';
    const char *rest = arena_copy(out->arena, input.data + control, input.size - control);
    String node = {rest, strcspn(rest, ":")};
    int index = rest[node.size] ? (int)strtol(rest + node.size + 1, NULL, 10) : 0;
    const Named *mapping = find_mapping(job->options, node, control ? CONTROL_EDGE : index);
    if (mapping) {
        job->is_used[mapping - job->options->mappings.at] = true;
    }
    size_t opened = wire_open(out, NODE_INPUT);
    text_puts(out, control ? "^" : "");
    if (!mapping) {
        text_printf(out, "%s%s", job->prefix, rest);
    } else if (control) {
        text_puts(out, mapping->replacement.operation->node->name.data);
    } else {
        text_puts(out, output_name(out->arena, mapping->replacement));
    }
    wire_close(out, opened);
}

static void put_prefixed(const Import *job, Text *out, uint32_t number, String name) {
    size_t opened = wire_open(out, number);
    text_puts(out, job->prefix);
    text_append(out, name.data, name.size);
    wire_close(out, opened);
}

static void put_node(const Import *job, Text *out, String node) {
    enum { VALUE_STRING = 2 };
    size_t opened = wire_open(out, GRAPH_NODE);
    Wire wire = wire_from(node);
    for (WireField field; wire_next(&wire, &field);) {
        if (field.number == NODE_NAME) {
            put_prefixed(job, out, NODE_NAME, field.bytes);
        } else if (field.number == NODE_INPUT) {
            put_input(job, out, field.bytes);
        } else if (field.number == NODE_ATTR &&
                   string_is(wire_find(field.bytes, MAP_KEY), "frame_name")) {
            size_t entry = wire_open(out, NODE_ATTR);
            wire_put_bytes(out, MAP_KEY, string_from("frame_name"));
            size_t value = wire_open(out, MAP_VALUE);
            put_prefixed(job, out, VALUE_STRING,
                         wire_find(wire_find(field.bytes, MAP_VALUE), VALUE_STRING));
            wire_close(out, value);
            wire_close(out, entry);
        } else if (field.type == WIRE_BYTES) {
            wire_put_bytes(out, field.number, field.bytes);
        }
    }
    if (wire.damaged) {
        status_unwind(fail(RN_INVALID_MODEL, "a node of the GraphDef is corrupt"));
    }
    wire_close(out, opened);
}

static String renamed(const Import *job, Arena *scratch) {
    Text out = {.arena = scratch};
    Wire wire = wire_from(job->bytes);
    for (WireField field; wire_next(&wire, &field);) {
        if (field.number == GRAPH_NODE) {
            put_node(job, &out, field.bytes);
        } else if (field.type == WIRE_BYTES) {
            wire_put_bytes(&out, field.number, field.bytes);
        }
    }
    if (wire.damaged) {
        status_unwind(fail(RN_INVALID_MODEL, "the GraphDef is cut off or corrupt"));
    }
    return (String){text_string(&out), out.size};
}

static Status find_returned(const Import *job, const Named *named, TF_Output *output) {
    const Named *mapping = find_mapping(job->options, string_from(named->name), named->index);
    const char *name = arena_printf(job->graph->arena, "%s%s", job->prefix, named->name);
    *output = mapping && named->index != CONTROL_EDGE
                  ? mapping->replacement
                  : (TF_Output){table_get(&job->graph->by_name, string_from(name)), named->index};
    REQUIRE(output->operation, RN_INVALID_ARGUMENT, "the GraphDef has no node \"%s\"", named->name);
    return OK;
}

static Status import(void *context) {
    Import *job = context;
    const ImportOptions *options = job->options;
    Arena *arena = job->graph->arena;
    TRY(options->fault ? status_clone(options->fault) : OK);
    const char *prefix =
        options->prefix.count ? options->prefix.at[options->prefix.count - 1].name : "";
    job->prefix = arena_printf(arena, "%s%s", prefix,
                               *prefix && prefix[strlen(prefix) - 1] != '/' ? "/" : "");
    job->is_used = NEW_ARRAY(arena, bool, options->mappings.count);
    Arena *scratch = arena_create(arena);
    String bytes = *prefix || options->mappings.count ? renamed(job, scratch) : job->bytes;
    bytes.data = arena_copy(arena, bytes.data, bytes.size);
    arena_free(scratch);
    TRY(graph_append(job->graph, bytes));
    ImportResults *results = NEW(arena, ImportResults);
    *results = (ImportResults){NEW_ARRAY(arena, TF_Output, options->outputs.count),
                               NEW_ARRAY(arena, TF_Operation *, options->operations.count),
                               (int)options->outputs.count, (int)options->operations.count};
    for (int i = 0; i < results->output_count; i++) {
        TRY(find_returned(job, &options->outputs.at[i], &results->outputs[i]));
    }
    for (int i = 0; i < results->operation_count; i++) {
        TF_Output found;
        TRY(find_returned(job, &options->operations.at[i], &found));
        results->operations[i] = found.operation;
    }
    for (size_t i = 0; i < options->mappings.count; i++) {
        const Named *named = &options->mappings.at[i];
        const char *name = arena_printf(arena, "%s%s", job->prefix, named->name);
        if (!job->is_used[i] && !table_get(&job->graph->by_name, string_from(name))) {
            ARRAY_PUSH(arena, results->unused_names, name + strlen(job->prefix));
            ARRAY_PUSH(arena, results->unused_indices, named->index);
        }
    }
    job->results = results;
    return OK;
}

// The results belong to the graph.
TF_API ImportResults *TF_GraphImportGraphDefWithResults(TF_Graph *graph, const TF_Buffer *buffer,
                                                        const ImportOptions *options,
                                                        TF_Status *status) {
    Import job = {graph, {buffer->data, buffer->length}, options};
    report(status, graph_locked(graph, import, &job));
    return job.results;
}

TF_API void TF_GraphImportGraphDef(TF_Graph *graph, const TF_Buffer *buffer,
                                   const ImportOptions *options, TF_Status *status) {
    TF_GraphImportGraphDefWithResults(graph, buffer, options, status);
}

TF_API void TF_GraphImportGraphDefWithReturnOutputs(TF_Graph *graph, const TF_Buffer *buffer,
                                                    const ImportOptions *options,
                                                    TF_Output *outputs, int count,
                                                    TF_Status *status) {
    if (count != TF_ImportGraphDefOptionsNumReturnOutputs(options)) {
        report(status, fail(RN_INVALID_ARGUMENT, "the options return another number of outputs"));
        return;
    }
    const ImportResults *results =
        TF_GraphImportGraphDefWithResults(graph, buffer, options, status);
    for (int i = 0; results && i < count; i++) {
        outputs[i] = results->outputs[i];
    }
}

TF_API void TF_ImportGraphDefResultsReturnOutputs(const ImportResults *results, int *count,
                                                  TF_Output **outputs) {
    *count = results->output_count;
    *outputs = results->outputs;
}

TF_API void TF_ImportGraphDefResultsReturnOperations(const ImportResults *results, int *count,
                                                     TF_Operation ***operations) {
    *count = results->operation_count;
    *operations = results->operations;
}

TF_API void TF_ImportGraphDefResultsMissingUnusedInputMappings(const ImportResults *results,
                                                               int *count, const char ***names,
                                                               int **indices) {
    *count = (int)results->unused_names.count;
    *names = results->unused_names.at;
    *indices = results->unused_indices.at;
}

typedef struct Load {
    TF_Graph *graph;
    const char *path;
    rn_names tags;
    TF_Buffer *meta_graph;
} Load;

static Status load_saved_model(void *context) {
    enum { META_GRAPH = 2 };
    const Load *job = context;
    TF_Graph *graph = job->graph;
    Arena *arena = graph->arena;
    REQUIRE(!graph->operations.count, RN_INVALID_ARGUMENT, "the graph to load into is not empty");
    const char *path;
    const File *file;
    Format format;
    String bytes;
    String chosen;
    TRY(recognise_path(arena, job->path, &path));
    TRY(file_open(arena, path, &file));
    TRY(recognise_file(file, &format));
    REQUIRE(format == FORMAT_SAVED_MODEL || format == FORMAT_SAVED_MODEL_TEXT, RN_INVALID_MODEL,
            "this is not a SavedModel");
    TRY(file_read_all(arena, file, &bytes));
    if (format == FORMAT_SAVED_MODEL_TEXT) {
        TRY(message_from_text(arena, &tf__saved_model__descriptor, bytes, &bytes));
    }
    TRY(saved_model_choose(arena, bytes, job->tags, &chosen));
    TRY(graph_append(graph, wire_find(chosen, META_GRAPH)));
    const char *slash = strrchr(path, '/');
    graph->meta_graph = chosen;
    graph->folder = folder_create(arena, slash ? arena_copy(arena, path, slash - path) : ".");
    TRY(folder_hold(graph->folder));
    return job->meta_graph ? buffer_fill(job->meta_graph, chosen) : OK;
}

TF_API TF_Session *TF_LoadSessionFromSavedModel(const TF_SessionOptions *options,
                                                const TF_Buffer *run_options, const char *path,
                                                const char *const *tags, int tag_count,
                                                TF_Graph *graph, TF_Buffer *meta_graph,
                                                TF_Status *status) {
    (void)run_options;
    Load job = {graph, path, {tags, tag_count > 0 ? (size_t)tag_count : 0}, meta_graph};
    Status fault = graph_locked(graph, load_saved_model, &job);
    return report(status, fault ? status_wrap(fault, "%s", path) : OK)
               ? TF_NewSession(graph, options, status)
               : NULL;
}
