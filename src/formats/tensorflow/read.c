// A GraphDef, and the parts of a SavedModel: tag sets, signatures, assets and init ops.
#include "formats/tensorflow/read.h"

#include "formats/tensorflow/assets.h"
#include "formats/tensorflow/outline.h"
#include "formats/tensorflow/restore.h"

enum {
    MODEL_META_GRAPH = 2,
    META_INFO = 1,
    META_GRAPH = 2,
    META_SAVER = 3,
    META_COLLECTION = 4,
    META_SIGNATURE = 5,
    META_ASSET = 6,
    META_OBJECTS = 7,
    INFO_OPS = 2,
    INFO_TAG = 4,
    ENTRY_KEY_FIELD = 1,
    ENTRY_VALUE_FIELD = 2,
};

#define INIT_SIGNATURE "__saved_model_init_op"
#define TRAIN_SIGNATURE "__saved_model_train_op"

static Status start(const Source *source, const File *file, String graph, Module *module,
                    Importer *importer) {
    // The decoded graph is several times the file's size, and goes before any weight is read.
    Arena *arena = arena_create(source->loading);
    *importer = (Importer){module, .arena = arena, .types = {.arena = arena}};
    return graph_open(arena, graph, file, &importer->graph);
}

Status graph_def_read(const Source *source, const File *file, String bytes, Module *module) {
    Importer importer;
    TRY(start(source, file, bytes, module, &importer));
    TRY(import_named_tensors(&importer, source->options));
    TRY(import_table_initializers(&importer));
    arena_free(importer.arena);
    return OK;
}

// Whether the graph's tags are just these. Adds them to a list for messages.
static bool has_tags(String meta_graph, rn_names tags, Text *list) {
    Table own = {.arena = list->arena};
    Wire wire = wire_from(wire_find(meta_graph, META_INFO));
    text_puts(list, list->size ? ", \"" : "\"");
    for (WireField field; wire_next(&wire, &field);) {
        if (field.number == INFO_TAG) {
            text_printf(list, "%s%.*s", own.entries.count ? "," : "", STRING_ARGS(field.bytes));
            table_set(&own, field.bytes, list);
        }
    }
    text_putc(list, '"');
    bool same = own.entries.count == tags.count;
    for (size_t i = 0; same && i < tags.count; i++) {
        same = table_get(&own, string_from(tags.names[i])) != NULL;
    }
    return same;
}

Status saved_model_choose(Arena *arena, String bytes, rn_names tags, String *meta_graph) {
    rn_names wanted = tags.count ? tags : (rn_names){(const char *[]){"serve"}, 1};
    Text list = {.arena = arena};
    size_t count = 0;
    Wire wire = wire_from(bytes);
    for (WireField field; wire_next(&wire, &field);) {
        if (field.number == MODEL_META_GRAPH) {
            count++;
            *meta_graph = field.bytes;
            if (has_tags(field.bytes, wanted, &list)) {
                return OK;
            }
        }
    }
    REQUIRE(count && !wire.damaged, RN_INVALID_MODEL, "the SavedModel is corrupt, or has no graph");
    if (count == 1 && !tags.count) {
        return OK;
    }
    Text asked = {.arena = arena};
    for (size_t i = 0; i < wanted.count; i++) {
        text_printf(&asked, "%s%s", i ? "," : "", wanted.names[i]);
    }
    return fail(RN_NOT_FOUND, "there is no tag set \"%s\"; the model has %s", text_string(&asked),
                text_string(&list));
}

// A sparse or composite tensor is passed as its parts.
static void add_ports(Arena *arena, const char *key, const Tf__TensorInfo *info, Ports *ports) {
    if (info && info->coo_sparse) {
        const Tf__CooSparse *sparse = info->coo_sparse;
        const Port parts[] = {{"indices", sparse->indices_tensor_name},
                              {"values", sparse->values_tensor_name},
                              {"dense_shape", sparse->dense_shape_tensor_name}};
        for (size_t i = 0; i < COUNT_OF(parts); i++) {
            ARRAY_PUSH(arena, *ports,
                       (Port){arena_printf(arena, "%s/%s", key, parts[i].key), parts[i].tensor});
        }
    } else if (info && info->composite_tensor) {
        for (size_t i = 0; i < info->composite_tensor->n_components; i++) {
            add_ports(arena, arena_printf(arena, "%s/%zu", key, i),
                      info->composite_tensor->components[i], ports);
        }
    } else {
        ARRAY_PUSH(arena, *ports, (Port){key, info ? info->name : ""});
    }
}

static Cut cut_of(Arena *arena, const Tf__SignatureDef *signature) {
    Cut cut = {0};
    for (size_t i = 0; signature && i < signature->n_inputs; i++) {
        add_ports(arena, signature->inputs[i]->key, signature->inputs[i]->value, &cut.feeds);
    }
    for (size_t i = 0; signature && i < signature->n_outputs; i++) {
        add_ports(arena, signature->outputs[i]->key, signature->outputs[i]->value, &cut.fetches);
    }
    return cut;
}

typedef struct MetaGraph {
    ARRAY(const Tf__SignatureEntry *) signatures;
    ARRAY(String) assets;
    // By precedence: a signature of its own, the main op, the legacy init op.
    const char *init_ops[3];
} MetaGraph;

static Status read_collection(Arena *arena, String entry, MetaGraph *meta) {
    String key = wire_find(entry, ENTRY_KEY_FIELD);
    int rank = string_is(key, "saved_model_main_op") ? 1 : string_is(key, "legacy_init_op") ? 2 : 0;
    if (!rank && !string_is(key, "saved_model_assets")) {
        return OK;
    }
    Tf__CollectionDef *items;
    TRY(message_decode(arena, &tf__collection_def__descriptor, wire_find(entry, ENTRY_VALUE_FIELD),
                       &items));
    if (rank && items->node_list && items->node_list->n_value) {
        meta->init_ops[rank] = items->node_list->value[0];
    }
    for (size_t i = 0; !rank && items->any_list && i < items->any_list->n_value; i++) {
        const Tf__Any *any = items->any_list->value[i];
        ARRAY_PUSH(arena, meta->assets,
                   any->asset ? message_encode(arena, &any->asset->base)
                              : string_of_bytes(any->value));
    }
    return OK;
}

static Status read_meta_graph(Arena *arena, String bytes, MetaGraph *meta) {
    Wire wire = wire_from(bytes);
    for (WireField field; wire_next(&wire, &field);) {
        if (field.number == META_COLLECTION) {
            TRY(read_collection(arena, field.bytes, meta));
        } else if (field.number == META_ASSET) {
            ARRAY_PUSH(arena, meta->assets, field.bytes);
        } else if (field.number == META_SIGNATURE) {
            const Tf__SignatureEntry *entry;
            TRY(message_decode(arena, &tf__signature_entry__descriptor, field.bytes, &entry));
            if (strcmp(entry->key, INIT_SIGNATURE) == 0) {
                Ports ops = cut_of(arena, entry->value).fetches;
                meta->init_ops[0] = ops.count ? ops.at[0].tensor : NULL;
            } else if (strcmp(entry->key, TRAIN_SIGNATURE) != 0) {
                ARRAY_PUSH(arena, meta->signatures, entry);
            }
        }
    }
    REQUIRE(!wire.damaged, RN_INVALID_MODEL, "the SavedModel is corrupt");
    return OK;
}

static Status import_signatures(Importer *importer, const MetaGraph *meta,
                                const rn_options *options) {
    if (options->inputs.count || options->outputs.count) {
        return import_named_tensors(importer, options);
    }
    REQUIRE(meta->signatures.count, RN_NOT_FOUND,
            "the model has no signatures: save it with tf.saved_model.save(..., signatures=...), "
            "or name its tensors (--feed, --fetch)");
    for (size_t i = 0; i < meta->signatures.count; i++) {
        Cut cut = cut_of(importer->arena, meta->signatures.at[i]->value);
        TRY(import_signature(importer, meta->signatures.at[i]->key, &cut));
    }
    return OK;
}

// Before the signatures are imported.
static Status open_meta_graph(Importer *importer, Folder *folder, String bytes, MetaGraph *meta) {
    TRY(read_meta_graph(importer->arena, bytes, meta));
    graph_add_ops(importer->graph, wire_find(wire_find(bytes, META_INFO), INFO_OPS));
    for (size_t i = 0; i < meta->assets.count; i++) {
        TRY(asset_attach(importer, folder, meta->assets.at[i]));
    }
    return OK;
}

// After them.
static Status import_initializers(Importer *importer, Folder *folder, String bytes,
                                  const MetaGraph *meta) {
    Block *body = module_body(importer->module);
    Op *init = NULL;
    for (size_t i = 0; !init && i < COUNT_OF(meta->init_ops); i++) {
        if (meta->init_ops[i]) {
            Port target = {"", arena_printf(importer->arena, "^%s", meta->init_ops[i])};
            Op *before = body->last;
            TRY(import_initializer(importer, "init.", &(Cut){.fetches = {&target, 1}}),
                "the init op");
            init = before->next;
        }
    }
    TRY(restore_variables(importer, folder, wire_find(bytes, META_SAVER),
                          wire_find(bytes, META_OBJECTS)));
    if (init) {
        op_insert(init, body, NULL); // it runs after the restore op
    }
    return OK;
}

Status saved_model_read(const Source *source, Folder *folder, const File *file, String bytes,
                        Module *module) {
    String chosen = {0};
    MetaGraph meta = {0};
    Importer importer;
    TRY(saved_model_choose(source->loading, bytes, source->options->tags, &chosen));
    TRY(start(source, file, wire_find(chosen, META_GRAPH), module, &importer));
    TRY(open_meta_graph(&importer, folder, chosen, &meta));
    TRY(import_signatures(&importer, &meta, source->options));
    TRY(import_initializers(&importer, folder, chosen, &meta));
    arena_free(importer.arena);
    return OK;
}

Status graph_cuts_read(const Source *source, const GraphCuts *cuts, Module *module) {
    String bytes;
    MetaGraph meta = {0};
    Importer importer;
    TRY(outline_read(source->loading, cuts->graph, &tf__graph_def__descriptor, &bytes));
    TRY(start(source, cuts->graph, bytes, module, &importer));
    TRY(open_meta_graph(&importer, cuts->folder, cuts->meta_graph, &meta));
    for (size_t i = 0; i < cuts->count; i++) {
        TRY(import_signature(&importer, arena_printf(source->loading, "%zu", i), &cuts->cuts[i]));
    }
    return cuts->meta_graph.size
               ? import_initializers(&importer, cuts->folder, cuts->meta_graph, &meta)
               : OK;
}
