// Hands a model to the reader of its format.
#include "formats/format.h"

#include "formats/mlir/read.h"
#include "formats/recognise.h"
#include "formats/tensorflow/model.pb-c.h"
#include "formats/tensorflow/outline.h"
#include "formats/tensorflow/read.h"
#include "formats/tflite/read.h"

// The folder of a model's main file; NULL for bytes in memory.
static const char *folder_of(const Source *source, const File *file) {
    const char *slash = strrchr(file->path, '/');
    if (source->data) {
        return NULL;
    }
    return slash ? arena_copy(source->loading, file->path, slash - file->path) : ".";
}

static Status read_tensorflow(const Source *source, const File *file, Format format,
                              Module *module) {
    bool is_saved = format == FORMAT_SAVED_MODEL || format == FORMAT_SAVED_MODEL_TEXT;
    const ProtobufCMessageDescriptor *descriptor =
        is_saved ? &tf__saved_model__descriptor : &tf__graph_def__descriptor;
    Arena *arena = arena_create(source->loading);
    String bytes;
    if (format == FORMAT_GRAPH_TEXT || format == FORMAT_SAVED_MODEL_TEXT) {
        TRY(file_read_all(arena, file, &bytes));
        TRY(message_from_text(arena, descriptor, bytes, &bytes));
    } else {
        TRY(outline_read(arena, file, descriptor, &bytes));
    }
    TRY(is_saved ? saved_model_read(source, folder_create(source->loading, folder_of(source, file)),
                                    file, bytes, module)
                 : graph_def_read(source, file, bytes, module));
    arena_free(arena);
    return OK;
}

typedef struct Reading {
    const Source *source;
    Module *module;
} Reading;

static Status read_any(void *context) {
    const Source *source = ((Reading *)context)->source;
    Module *module = ((Reading *)context)->module;
    if (source->cuts) {
        return graph_cuts_read(source, source->cuts, module);
    }
    const File *file;
    if (source->data) {
        file = file_from_memory(source->loading, source->path, source->data, source->size);
    } else {
        const char *path;
        TRY(recognise_path(source->loading, source->path, &path));
        TRY(file_open(source->loading, path, &file));
    }
    Format format;
    TRY(recognise_file(file, &format));
    switch (format) {
    case FORMAT_TFLITE:
        return tflite_read(source, file, module);
    case FORMAT_MLIR:
        return mlir_read(source, file, module);
    default:
        return read_tensorflow(source, file, format, module);
    }
}

Status format_read(const Source *source, Module *module) {
    Status status = status_protect(read_any, &(Reading){source, module});
    // A fault in reading a file names it already.
    if (status && strncmp(rn_status_message(status), source->path, strlen(source->path)) != 0) {
        return status_wrap(status, "%s", source->path);
    }
    return status;
}
