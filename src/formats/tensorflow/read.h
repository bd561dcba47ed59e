// Reading TensorFlow's own formats. `bytes` is the message as outline_read() gives it.
#pragma once

#include "formats/format.h"
#include "formats/tensorflow/folder.h"
#include "formats/tensorflow/import.h"

MUST_CHECK Status graph_def_read(const Source *source, const File *file, String bytes,
                                 Module *module);
// `folder` holds the variables and assets.
MUST_CHECK Status saved_model_read(const Source *source, Folder *folder, const File *file,
                                   String bytes, Module *module);
// Signatures of the caller's own making, on a graph that may have grown since it was loaded.
typedef struct GraphCuts {
    const File *graph; // a GraphDef
    String meta_graph; // that the graph came from, or empty; its own graph is not read
    Folder *folder;
    const Cut *cuts; // each signature's key is its index, in decimal
    size_t count;
} GraphCuts;
MUST_CHECK Status graph_cuts_read(const Source *source, const GraphCuts *cuts, Module *module);

// The encoded MetaGraphDef with these tags; without any, the only one or that for "serve".
MUST_CHECK Status saved_model_choose(Arena *arena, String bytes, rn_names tags, String *meta_graph);
