// Recognising model files, and the things that people mistake for them.
#include "formats/recognise.h"

#include "base/checked.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum { HEAD_BYTES = 4096 };

#define CHECKPOINT_ADVICE                                                                          \
    "this is a checkpoint, which has weights but no signatures: restore it into its model, and "   \
    "export that with tf.saved_model.save(model, \"folder\")"
#define KERAS_ADVICE                                                                               \
    "this is a Keras %s, which holds no graph: export it with "                                    \
    "keras.models.load_model(path).export(\"folder\"), and load the folder"

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static const char *saved_model_in(Arena *arena, const char *folder) {
    const char *binary = arena_printf(arena, "%s/saved_model.pb", folder);
    const char *text = arena_printf(arena, "%stxt", binary);
    return path_kind(binary) == PATH_FILE ? binary : path_kind(text) == PATH_FILE ? text : NULL;
}

static Status search_folder(Arena *arena, const char *path, const char **main_file) {
    rn_names names;
    TRY(folder_list(arena, path, &names));
    long long newest = -1;
    bool has_checkpoint = false;
    bool has_keras = false;
    const char *nearby = NULL;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.names[i];
        const char *inner = saved_model_in(arena, arena_printf(arena, "%s/%s", path, name));
        char *end;
        long long version = strtoll(name, &end, 10);
        if (inner && !*end && version > newest) {
            newest = version;
            *main_file = inner;
        }
        has_checkpoint |= path_has_suffix(name, ".index") || strcmp(name, "checkpoint") == 0;
        has_keras |= strcmp(name, "model.weights.h5") == 0;
        if (inner || path_has_suffix(name, ".pb") || path_has_suffix(name, ".tflite")) {
            nearby = nearby ? nearby : name;
        }
    }
    if (*main_file) {
        return OK;
    }
    REQUIRE(!nearby, RN_NOT_FOUND, "the folder has no saved_model.pb; did you mean \"%s\" in it?",
            nearby);
    REQUIRE(!has_keras, RN_UNSUPPORTED, KERAS_ADVICE, "archive");
    REQUIRE(!has_checkpoint, RN_UNSUPPORTED, CHECKPOINT_ADVICE);
    return fail(RN_NOT_FOUND, "the folder has no saved_model.pb, nor numbered versions with one");
}

Status recognise_path(Arena *arena, const char *path, const char **main_file) {
    PathKind kind = path_kind(path);
    if (kind == PATH_FOLDER) {
        *main_file = saved_model_in(arena, path);
        return *main_file ? OK : search_folder(arena, path, main_file);
    }
    if (kind == PATH_MISSING) {
        REQUIRE(path_kind(arena_printf(arena, "%s.index", path)) != PATH_FILE, RN_UNSUPPORTED,
                CHECKPOINT_ADVICE);
        // For any other cause, such as a lack of permission, opening it gives the reason.
        REQUIRE(access(path, F_OK) == 0 || errno != ENOENT, RN_NOT_FOUND, "no such file or folder");
    }
    *main_file = path;
    return OK;
}

Status refuse_lfs_pointer(const File *file) {
    static const char mark[] = "version https://git-lfs";
    char head[sizeof mark] = {0};
    TRY(file_read(file, 0, int_min(sizeof mark - 1, (int64_t)file->size), head));
    REQUIRE(strcmp(head, mark) != 0, RN_INVALID_MODEL,
            "this is a Git LFS pointer, not the file itself: run `git lfs pull`");
    return OK;
}

static bool is_text(const char *head, size_t size) {
    for (size_t i = 0; i < size; i++) {
        if ((uint8_t)head[i] < ' ' && !isspace((uint8_t)head[i])) {
            return false;
        }
    }
    return true;
}

static Format recognise_text(const char *head, const char *name) {
    const char *word = head + (starts_with(head, "\xef\xbb\xbf") ? 3 : 0);
    word += strspn(word, " \t\r\n");
    // In MLIR, `#` begins an alias.
    while (*word == '#' && !path_has_suffix(name, ".mlir")) {
        word += strcspn(word, "\n");
        word += strspn(word, " \t\r\n");
    }
    if (starts_with(word, "saved_model_schema_version") || starts_with(word, "meta_graphs")) {
        return FORMAT_SAVED_MODEL_TEXT;
    }
    bool is_graph = starts_with(word, "node") || starts_with(word, "library") ||
                    starts_with(word, "version") || path_has_suffix(name, "txt") ||
                    path_has_suffix(name, ".pb");
    return is_graph ? FORMAT_GRAPH_TEXT : FORMAT_MLIR;
}

Status recognise_file(const File *file, Format *format) {
    char head[HEAD_BYTES + 1] = {0};
    size_t size = int_min(HEAD_BYTES, (int64_t)file->size);
    const char *name = file->path;
    TRY(file_read(file, 0, size, head));
    TRY(refuse_lfs_pointer(file));
    REQUIRE(size || path_has_suffix(name, ".mlir"), RN_INVALID_MODEL, "the file is empty");
    REQUIRE(!starts_with(head, "\x89HDF"), RN_UNSUPPORTED, KERAS_ADVICE, "HDF5 file");
    if (starts_with(head, "PK\3\4")) {
        REQUIRE(!path_has_suffix(name, ".keras") && !memmem(head, size, "keras_version", 13),
                RN_UNSUPPORTED, KERAS_ADVICE, "archive");
        return fail(RN_UNSUPPORTED, "this is a zip archive: unpack it, and load what it holds");
    }
    REQUIRE(!starts_with(head, "\x1f\x8b"), RN_UNSUPPORTED,
            "this is a gzip archive: unpack it, and load what it holds");
    const char *word = head + strspn(head, " \t\r\n");
    REQUIRE(strncasecmp(word, "<!DOCTYPE html", strlen("<!DOCTYPE html")) != 0 &&
                strncasecmp(word, "<html", strlen("<html")) != 0,
            RN_INVALID_MODEL, "this is a web page: download the file that it shows or links to");
    const char *shard = strstr(name, ".data-0");
    REQUIRE(!path_has_suffix(name, ".index") && !path_has_suffix(name, ".meta") &&
                !path_has_suffix(name, ".ckpt") && !(shard && !strchr(shard, '/')) &&
                !starts_with(head, "model_checkpoint_path"),
            RN_UNSUPPORTED, CHECKPOINT_ADVICE);
    REQUIRE(!path_has_suffix(name, ".onnx"), RN_UNSUPPORTED,
            "this is an ONNX model: load the TensorFlow model that it was made from");
    if (memcmp(head + 4, "TFL3", 4) == 0 || path_has_suffix(name, ".tflite")) {
        *format = FORMAT_TFLITE;
    } else if (is_text(head, size)) {
        *format = recognise_text(head, name);
    } else {
        // A SavedModel begins with its version, a varint in field 1, where a GraphDef has a node.
        *format = head[0] == 0x08 || (head[0] == 0x12 && path_has_suffix(name, "saved_model.pb"))
                      ? FORMAT_SAVED_MODEL
                      : FORMAT_GRAPH_DEF;
    }
    return OK;
}
