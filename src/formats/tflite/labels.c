// Finds the label file that the metadata names, and reads it from the archive.
#include "formats/tflite/labels.h"

#ifdef RUNNEL_MINIMAL

// A minimal build has no library for archives.
void tflite_read_labels(Arena *scratch, const File *file, FlatTable model, Module *module) {
    (void)scratch, (void)file, (void)model, (void)module;
}

#else

#include "base/checked.h"
#include "formats/tflite/schema.h"
#include "formats/tflite/tensor.h"

#include <minizip/unzip.h>

// Slots and values of the metadata's own schema.
enum { METADATA_GRAPHS = 3, GRAPH_OUTPUTS = 3, TENSOR_FILES = 6, FILE_NAME = 0, FILE_TYPE = 2 };
enum { AXIS_LABELS = 2, VALUE_LABELS = 3 };
enum { MAX_LABEL_BYTES = 4 << 20 };

typedef struct LabelReader {
    Arena *scratch;
    const File *file;
    FlatTable model;
    Module *module;
    uint64_t position;
} LabelReader;

static const char *label_file_name(FlatTable model) {
    FlatVector entries = flat_tables(model, TFL_MODEL_METADATA);
    for (size_t e = 0; e < entries.count; e++) {
        FlatTable entry = flat_table_at(entries, e);
        if (!string_is(flat_string(entry, TFL_METADATA_NAME), "TFLITE_METADATA")) {
            continue;
        }
        FlatVector data = tflite_buffer(model, flat_int(entry, TFL_METADATA_BUFFER, 4, 0));
        FlatVector graphs = flat_tables(flat_root(model.file, data.position), METADATA_GRAPHS);
        FlatVector outputs = flat_tables(flat_table_at(graphs, 0), GRAPH_OUTPUTS);
        for (size_t o = 0; o < outputs.count; o++) {
            FlatVector files = flat_tables(flat_table_at(outputs, o), TENSOR_FILES);
            for (size_t f = 0; f < files.count; f++) {
                int64_t type = flat_int(flat_table_at(files, f), FILE_TYPE, 1, 0);
                if (type == AXIS_LABELS || type == VALUE_LABELS) {
                    return flat_string(flat_table_at(files, f), FILE_NAME).data;
                }
            }
        }
    }
    return NULL;
}

static void *archive_open(void *reader, const void *name, int mode) {
    (void)name, (void)mode;
    return reader;
}

static uLong archive_read(void *context, void *stream, void *out, uLong size) {
    (void)stream;
    LabelReader *reader = context;
    size = (uLong)int_min((int64_t)size, (int64_t)(reader->file->size - reader->position));
    Status status = file_read(reader->file, reader->position, size, out);
    if (status) {
        rn_status_free(status);
        return 0;
    }
    reader->position += size;
    return size;
}

static ZPOS64_T archive_tell(void *context, void *stream) {
    (void)stream;
    return ((LabelReader *)context)->position;
}

static long archive_seek(void *context, void *stream, ZPOS64_T offset, int origin) {
    (void)stream;
    LabelReader *reader = context;
    offset += origin == ZLIB_FILEFUNC_SEEK_CUR ? reader->position : 0;
    offset += origin == ZLIB_FILEFUNC_SEEK_END ? reader->file->size : 0;
    if (offset > reader->file->size) {
        return -1;
    }
    reader->position = offset;
    return 0;
}

static int archive_succeed(void *context, void *stream) {
    (void)context, (void)stream;
    return 0;
}

static void archive_close(void *archive) {
    unzClose(archive);
}

// Empty where the archive lacks the file.
static String extract(LabelReader *reader, const char *name) {
    zlib_filefunc64_def access = {archive_open,    archive_read, NULL,
                                  archive_tell,    archive_seek, archive_succeed,
                                  archive_succeed, reader};
    unzFile archive = unzOpen2_64("", &access);
    if (!archive) {
        return (String){0};
    }
    arena_defer(reader->scratch, archive_close, archive);
    unz_file_info64 info;
    if (unzLocateFile(archive, name, 1) != UNZ_OK ||
        unzGetCurrentFileInfo64(archive, &info, NULL, 0, NULL, 0, NULL, 0) != UNZ_OK ||
        info.uncompressed_size > MAX_LABEL_BYTES || unzOpenCurrentFile(archive) != UNZ_OK) {
        return (String){0};
    }
    char *text = arena_buffer(reader->scratch, info.uncompressed_size);
    int size = unzReadCurrentFile(archive, text, (unsigned)info.uncompressed_size);
    return (String){text, unzCloseCurrentFile(archive) == UNZ_OK && size > 0 ? (size_t)size : 0};
}

static Status read_labels(void *context) {
    LabelReader *reader = context;
    const char *name = label_file_name(reader->model);
    String text = name ? extract(reader, name) : (String){0};
    Arena *arena = reader->module->arena;
    ARRAY(const Attr *) labels = {0};
    bool has_mark = text.size >= 3 && memcmp(text.data, "\xEF\xBB\xBF", 3) == 0;
    for (size_t start = has_mark ? 3 : 0; start < text.size;) {
        const char *line = text.data + start;
        const char *end = memchr(line, '\n', text.size - start);
        size_t size = end ? (size_t)(end - line) : text.size - start;
        start += size + 1;
        size -= size > 0 && line[size - 1] == '\r';
        ARRAY_PUSH(reader->scratch, labels, attr_string(arena, (String){line, size}));
    }
    if (labels.count > 0) {
        op_set_attr(reader->module->root, MODULE_LABELS,
                    attr_array(arena, labels.at, labels.count));
    }
    return OK;
}

void tflite_read_labels(Arena *scratch, const File *file, FlatTable model, Module *module) {
    LabelReader reader = {arena_create(scratch), file, model, module, 0};
    rn_status_free(status_protect(read_labels, &reader));
    arena_free(reader.scratch);
}

#endif
