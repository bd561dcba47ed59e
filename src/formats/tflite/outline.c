// Lists a file's tensors and signatures.
#include "formats/tflite/outline.h"

#include "formats/tflite/read.h"
#include "formats/tflite/schema.h"
#include "formats/tflite/tensor.h"

typedef struct Outliner {
    Arena *arena;
    const File *file;
    Outline *outline;
    const char *tensor; // the one being read
} Outliner;

// The list holds indices, or else a signature's maps from names.
static Status read_ports(Arena *arena, const OutlineGraph *graph, FlatVector list, bool has_names,
                         OutlinePorts *ports) {
    for (size_t i = 0; i < list.count; i++) {
        FlatTable map = has_names ? flat_table_at(list, i) : (FlatTable){0};
        OutlinePort port = {has_names ? flat_string(map, TFL_MAP_NAME).data : NULL,
                            has_names ? flat_int(map, TFL_MAP_TENSOR, 4, 0) : flat_int_at(list, i)};
        REQUIRE(port.tensor >= 0 && (size_t)port.tensor < graph->tensors.count, RN_INVALID_MODEL,
                "there is no tensor %lld", (long long)port.tensor);
        ARRAY_PUSH(arena, *ports, port);
    }
    return OK;
}

static Status read_graph(Outliner *o, FlatTable table, OutlineGraph *graph) {
    FlatVector tensors = flat_tables(table, TFL_GRAPH_TENSORS);
    for (size_t i = 0; i < tensors.count; i++) {
        FlatTable tensor = flat_table_at(tensors, i);
        o->tensor = flat_string(tensor, TFL_TENSOR_NAME).data;
        const Type *type = tflite_tensor_type(o->arena, tensor);
        ARRAY_PUSH(o->arena, graph->tensors,
                   (OutlineTensor){o->tensor, type, tflite_tensor_signature(tensor, type)});
        o->outline->has_state |=
            type->dtype == DT_RESOURCE || flat_int(tensor, TFL_TENSOR_IS_VARIABLE, 1, 0);
        o->tensor = NULL;
    }
    TRY(read_ports(o->arena, graph, flat_vector(table, TFL_GRAPH_INPUTS, 4), false,
                   &graph->inputs));
    return read_ports(o->arena, graph, flat_vector(table, TFL_GRAPH_OUTPUTS, 4), false,
                      &graph->outputs);
}

static Status read_outline(void *context) {
    Outliner *o = context;
    Outline *outline = o->outline;
    FlatFile *flat = flat_open(o->arena, o->file);
    REQUIRE(o->file->size >= 8 && tflite_recognise(flat_bytes(flat_range(flat, 0, 8))),
            RN_INVALID_MODEL, "it is not a .tflite file");
    FlatTable model = flat_root(flat, 0);
    FlatVector graphs = flat_tables(model, TFL_MODEL_SUBGRAPHS);
    REQUIRE(graphs.count > 0, RN_INVALID_MODEL, "it has no subgraph");
    size_t tensors = 0;
    for (size_t i = 0; i < graphs.count; i++) {
        FlatTable table = flat_table_at(graphs, i);
        tensors += flat_tables(table, TFL_GRAPH_TENSORS).count;
        REQUIRE(tensors <= o->file->size / 8, RN_EXHAUSTED,
                "the file reuses its parts too many times");
        ARRAY_PUSH(o->arena, outline->graphs, (OutlineGraph){0});
        TRY(read_graph(o, table, &outline->graphs.at[i]));
    }
    FlatVector signatures = flat_tables(model, TFL_MODEL_SIGNATURES);
    for (size_t i = 0; i < signatures.count; i++) {
        FlatTable table = flat_table_at(signatures, i);
        OutlineSignature signature = {flat_string(table, TFL_SIGNATURE_KEY).data,
                                      flat_int(table, TFL_SIGNATURE_GRAPH, 4, 0)};
        REQUIRE(signature.graph >= 0 && (size_t)signature.graph < graphs.count, RN_INVALID_MODEL,
                "there is no subgraph %lld", (long long)signature.graph);
        const OutlineGraph *graph = &outline->graphs.at[signature.graph];
        TRY(read_ports(o->arena, graph, flat_tables(table, TFL_SIGNATURE_INPUTS), true,
                       &signature.inputs));
        TRY(read_ports(o->arena, graph, flat_tables(table, TFL_SIGNATURE_OUTPUTS), true,
                       &signature.outputs));
        ARRAY_PUSH(o->arena, outline->signatures, signature);
    }
    return OK;
}

Status tflite_outline(Arena *arena, const File *file, Outline *outline) {
    Outliner outliner = {arena, file, outline};
    *outline = (Outline){0};
    Status status = status_protect(read_outline, &outliner);
    TRY(status && outliner.tensor ? status_wrap(status, "tensor \"%s\"", outliner.tensor) : status,
        "%s", file->path);
    return OK;
}
