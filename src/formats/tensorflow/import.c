// The functions that a graph gives: signatures, initializers, and those of its library.
#include "formats/tensorflow/translate.h"

#include "formats/tensorflow/op_traits.h"

typedef struct Job {
    Importer *importer;
    Op *function;
    const Cut *cut;
    const LibraryFunction *source;
} Job;

static Status add_edge(Graph *graph, const char *name, Edges *edges) {
    Edge edge;
    TRY(graph_find(graph, name, &edge));
    ARRAY_PUSH(graph->library->arena, *edges, edge);
    return OK;
}

static Status translate_library_function(void *context) {
    const Job *job = context;
    Arena *arena = job->importer->arena;
    const Tf__FunctionDef *def = job->source->def;
    Graph graph;
    Body body = {&graph, job->function};
    TRY(graph_of_function(job->importer->graph->library, job->source, &graph, &body.feeds));
    Table returns = {.arena = arena};
    for (size_t i = 0; i < def->n_ret; i++) {
        table_set(&returns, string_from(def->ret[i]->key), def->ret[i]->value);
    }
    for (size_t i = 0; i < def->signature->n_output_arg; i++) {
        const char *name = def->signature->output_arg[i]->name;
        const char *tensor = table_get(&returns, string_from(name));
        REQUIRE(tensor, RN_INVALID_MODEL, "function \"%s\" does not return \"%s\"", graph.function,
                name);
        TRY(add_edge(&graph, tensor, &body.fetches));
    }
    for (size_t i = 0; i < def->n_control_ret; i++) {
        TRY(add_edge(&graph, arena_printf(arena, "^%s", def->control_ret[i]->value),
                     &body.fetches));
    }
    return translate_body(job->importer, &body);
}

static Status import_pending(Importer *importer) {
    while (importer->pending.count) {
        LibraryFunction *pending = importer->pending.at[--importer->pending.count];
        TRY(library_decode(importer->graph->library, pending));
        Op *function =
            function_create(importer->module, string_from(pending->def->signature->name));
        op_set_attr(function, "sym_visibility", attr_text(importer->module->arena, "private"));
        Job job = {importer, function, .source = pending};
        TRY(entry_keep_fault(function, status_protect(translate_library_function, &job)));
    }
    return OK;
}

static const char *tensor_name(Arena *arena, Edge edge) {
    return arena_printf(arena, "%s:%d", edge.node->name.data, edge.index);
}

static void set_names(const Job *job, const char *attr, Ports ports, Edges edges) {
    Arena *arena = job->importer->module->arena;
    ARRAY(const Attr *) names = {0};
    for (size_t i = 0; i < edges.count; i++) {
        if (edges.at[i].index != CONTROL_EDGE) {
            const char *key = i < ports.count ? ports.at[i].key : tensor_name(arena, edges.at[i]);
            ARRAY_PUSH(arena, names, attr_text(arena, key));
        }
    }
    op_set_attr(job->function, attr, attr_array(arena, names.at, names.count));
}

static Status translate_cut(void *context) {
    const Job *job = context;
    const Cut *cut = job->cut;
    Body body = {job->importer->graph, job->function, .cut = cut};
    for (size_t i = 0; i < cut->feeds.count; i++) {
        TRY(add_edge(body.graph, cut->feeds.at[i].tensor, &body.feeds));
    }
    for (size_t i = 0; i < cut->fetches.count; i++) {
        TRY(add_edge(body.graph, cut->fetches.at[i].tensor, &body.fetches));
    }
    TRY(translate_body(job->importer, &body));
    if (op_attr(job->function, ENTRY_KEY)) {
        set_names(job, ENTRY_INPUTS, cut->feeds, body.feeds);
        set_names(job, ENTRY_OUTPUTS, cut->fetches, body.fetches);
    }
    return OK;
}

static Op *create_entry(Importer *importer, const char *name, const char *attr, const Attr *value) {
    Op *function = function_create(importer->module,
                                   string_from(arena_printf(importer->arena, "entry.%s", name)));
    op_set_attr(function, attr, value);
    return function;
}

static Status translate_signature(Importer *importer, const char *key, const Cut *cut,
                                  Op **function) {
    *function = create_entry(importer, key, ENTRY_KEY, attr_text(importer->module->arena, key));
    return status_protect(translate_cut, &(Job){importer, *function, cut});
}

Status import_signature(Importer *importer, const char *key, const Cut *cut) {
    Op *function;
    Status status = translate_signature(importer, key, cut, &function);
    TRY(entry_keep_fault(function, status));
    return import_pending(importer);
}

Status import_initializer(Importer *importer, const char *name, const Cut *cut) {
    Op *function = create_entry(importer, name, ENTRY_INITIALIZER, attr_unit());
    TRY(status_protect(translate_cut, &(Job){importer, function, cut}));
    return import_pending(importer);
}

static bool fills_table(const Node *node) {
    enum { NODE_OP = 2 };
    String op = wire_find(node->bytes, NODE_OP);
    return op.size && (memmem(op.data, op.size, "InitializeTable", strlen("InitializeTable")) ||
                       memmem(op.data, op.size, "LookupTableImport", strlen("LookupTableImport")));
}

Status import_table_initializers(Importer *importer) {
    Graph *graph = importer->graph;
    Cut cut = {0};
    for (size_t i = 0; i < graph->nodes.entries.count; i++) {
        Node *node = graph->nodes.entries.at[i].value;
        if (node->translation || !fills_table(node)) {
            continue;
        }
        TRY(node_decode(graph, node));
        TRY(node_link(graph, node));
        const Node *table = node->inputs.count ? node->inputs.at[0].node : NULL;
        if (table && table->translation &&
            (node_is(table, "HashTable") || node_is(table, "HashTableV2"))) {
            ARRAY_PUSH(importer->arena, cut.fetches,
                       (Port){"", arena_printf(importer->arena, "^%s", node->name.data)});
        }
    }
    return cut.fetches.count ? import_initializer(importer, "init.", &cut) : OK;
}

// Whether a node that nothing uses looks like a result, and not like training or bookkeeping.
static bool is_result(const Node *node) {
    const OpTraits *traits = op_traits_find(node->def->op);
    bool has_ref = traits && (traits->flags & (TRAIT_TAKES_REF | TRAIT_GIVES_REF));
    return node->output_count && node->inputs.count && !has_ref && !node_is(node, "Switch") &&
           !node_is(node, "Exit") && !strstr(node->def->op, "Summary") &&
           dtype_from_proto(node_output_type(node, 0)) != DT_RESOURCE;
}

static Status find_results(Graph *graph, Ports *fetches) {
    Arena *arena = graph->library->arena;
    Table used = {.arena = arena};
    for (size_t i = 0; i < graph->nodes.entries.count; i++) {
        Node *node = graph->nodes.entries.at[i].value;
        TRY(node_decode(graph, node));
        TRY(node_link(graph, node));
        for (size_t j = 0; j < node->inputs.count; j++) {
            table_set(&used, KEY_OF(node->inputs.at[j].node), node);
        }
    }
    for (size_t i = 0; i < graph->nodes.entries.count; i++) {
        Node *node = graph->nodes.entries.at[i].value;
        // A cond leaves an unused Identity on each side of its Switch.
        if (!table_get(&used, KEY_OF(node)) && is_result(node) &&
            !(node_is(node, "Identity") && node_is(node->inputs.at[0].node, "Switch"))) {
            const char *name = tensor_name(arena, (Edge){node, 0});
            ARRAY_PUSH(arena, *fetches, (Port){name, name});
        }
    }
    REQUIRE(fetches->count, RN_NOT_FOUND, "the graph has no clear outputs: name them (--fetch)");
    return OK;
}

static Ports ports_of(Arena *arena, rn_names names) {
    Ports ports = {0};
    for (size_t i = 0; i < names.count; i++) {
        ARRAY_PUSH(arena, ports, (Port){names.names[i], names.names[i]});
    }
    return ports;
}

Status import_named_tensors(Importer *importer, const rn_options *options) {
    Cut cut = {ports_of(importer->arena, options->inputs),
               ports_of(importer->arena, options->outputs), !options->inputs.count};
    if (!cut.fetches.count) {
        TRY(find_results(importer->graph, &cut.fetches));
    }
    Op *function;
    TRY(translate_signature(importer, "", &cut, &function));
    return import_pending(importer);
}
