// Reading TensorFlow's own formats. `bytes` is the message as outline_read() gives it.
#pragma once

#include "formats/format.h"

MUST_CHECK Status graph_def_read(const Source *source, const File *file, String bytes,
                                 Module *module);
// `folder` holds the variables and assets; it is NULL for a model in memory.
MUST_CHECK Status saved_model_read(const Source *source, const char *folder, const File *file,
                                   String bytes, Module *module);
// The encoded MetaGraphDef with these tags; without any, the only one or that for "serve".
MUST_CHECK Status saved_model_choose(Arena *arena, String bytes, rn_names tags, String *meta_graph);
