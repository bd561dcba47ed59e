// Reading a model of any format into the IR.
#pragma once

#include "ir/entry.h"

typedef struct Source {
    const char *path; // for bytes in memory, a name to use in messages
    const void *data; // NULL to read `path`
    size_t size;
    const rn_options *options; // never NULL; readers heed `tags`, `inputs` and `outputs`
    // Owns the open files and other means of constants that are still recipes. It is freed when
    // loading ends, after every constant that is still needed has been read.
    Arena *loading;
    const struct GraphCuts *cuts; // in place of `path` and `data`: see tensorflow/read.h
} Source;

// Recognises the format and fills an empty module with source ops: a function for each signature
// (see ir/entry.h), or one with the key "" for the tensors that the options name.
MUST_CHECK Status format_read(const Source *source, Module *module);
