// Telling what a path or a file holds.
#pragma once

#include "base/file.h"

typedef enum Format {
    FORMAT_GRAPH_DEF,
    FORMAT_GRAPH_TEXT,
    FORMAT_SAVED_MODEL,
    FORMAT_SAVED_MODEL_TEXT,
    FORMAT_TFLITE,
    FORMAT_MLIR,
} Format;

// The model's main file: `path` itself, a folder's saved_model.pb, or that of its highest version.
MUST_CHECK Status recognise_path(Arena *arena, const char *path, const char **main_file);
// By its first bytes, and its name where they leave doubt. A file that is known, but is no model
// that we read, fails with the step that makes it one.
MUST_CHECK Status recognise_file(const File *file, Format *format);
MUST_CHECK Status refuse_lfs_pointer(const File *file);
