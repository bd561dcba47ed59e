// The .npz format: a zip archive of .npy files.
#include "cli/data/npy.h"

#include "base/checked.h"

#include <errno.h>
#include <minizip/unzip.h>
#include <minizip/zip.h>

enum { MAX_NAME = 1024, PIECE = 1 << 30 };

static void close_reader(void *archive) {
    unzClose(archive);
}

static Status read_member(Arena *arena, const char *path, unzFile archive, NamedTensor *member) {
    unz_file_info64 info;
    char *name = arena_alloc(arena, MAX_NAME + 1, 1);
    REQUIRE(unzGetCurrentFileInfo64(archive, &info, name, MAX_NAME, NULL, 0, NULL, 0) == UNZ_OK &&
                unzOpenCurrentFile(archive) == UNZ_OK,
            RN_INVALID_ARGUMENT, "%s: the archive is damaged", path);
    char *data = arena_buffer(arena, info.uncompressed_size);
    size_t done = 0;
    for (int count = 1; count > 0 && done < info.uncompressed_size; done += int_max(count, 0)) {
        count =
            unzReadCurrentFile(archive, data + done,
                               (unsigned)int_min((int64_t)(info.uncompressed_size - done), PIECE));
    }
    REQUIRE(unzCloseCurrentFile(archive) == UNZ_OK && done == info.uncompressed_size,
            RN_INVALID_ARGUMENT, "%s: member \"%s\" is damaged", path, name);
    const File *file =
        file_from_memory(arena, arena_printf(arena, "%s: %s", path, name), data, done);
    char *suffix = strrchr(name, '.');
    if (suffix && strcmp(suffix, ".npy") == 0) {
        *suffix = '\0';
    }
    member->name = name;
    return npy_read(arena, file, &member->tensor);
}

Status npz_read(Arena *arena, const char *path, NamedTensors *tensors) {
    const File *file = NULL;
    TRY(file_open(arena, path, &file));
    unzFile archive = unzOpen64(path);
    REQUIRE(archive, RN_INVALID_ARGUMENT, "%s: it is not a .npz file, or is cut short", path);
    arena_defer(arena, close_reader, archive);
    int result = unzGoToFirstFile(archive);
    for (; result == UNZ_OK; result = unzGoToNextFile(archive)) {
        NamedTensor member;
        TRY(read_member(arena, path, archive, &member));
        ARRAY_PUSH(arena, *tensors, member);
    }
    REQUIRE(result == UNZ_END_OF_LIST_OF_FILE, RN_INVALID_ARGUMENT, "%s: the archive is damaged",
            path);
    return OK;
}

struct NpzWriter {
    Arena *arena;
    const char *path;
    OutputFile *output;
    zipFile archive; // NULL once closed
    bool has_member;
};

static Status check(const NpzWriter *writer, bool succeeded) {
    REQUIRE(succeeded, RN_IO_ERROR, "%s: %s", writer->path, strerror(errno));
    return OK;
}

static void close_writer(void *handle) {
    NpzWriter *writer = handle;
    if (writer->archive) {
        zipClose(writer->archive, NULL);
    }
}

Status npz_create(Arena *arena, const char *path, NpzWriter **writer) {
    NpzWriter *made = *writer = NEW(arena, NpzWriter);
    *made = (NpzWriter){arena, path};
    TRY(output_open(arena, path, &made->output));
    made->archive = zipOpen64(output_temporary_path(made->output), APPEND_STATUS_CREATE);
    arena_defer(arena, close_writer, made);
    return check(made, made->archive);
}

static Status end_member(NpzWriter *writer) {
    return check(writer, !writer->has_member || zipCloseFileInZip(writer->archive) == ZIP_OK);
}

Status npz_begin(NpzWriter *writer, const char *name) {
    enum { UTF8_NAMES = 1 << 11 };
    static const zip_fileinfo undated = {.tmz_date = {.tm_mday = 1, .tm_year = 1980}};
    TRY(end_member(writer));
    writer->has_member = true;
    const char *member = arena_printf(writer->arena, "%s.npy", name);
    return check(writer,
                 zipOpenNewFileInZip4_64(writer->archive, member, &undated, NULL, 0, NULL, 0, NULL,
                                         0, 0, 0, 0, 0, 0, NULL, 0, 0, UTF8_NAMES, 1) == ZIP_OK);
}

Status npz_append(NpzWriter *writer, const void *data, size_t size) {
    for (size_t done = 0; done < size; done += PIECE) {
        unsigned piece = (unsigned)int_min((int64_t)(size - done), PIECE);
        TRY(check(writer, zipWriteInFileInZip(writer->archive, (const char *)data + done, piece) ==
                              ZIP_OK));
    }
    return OK;
}

Status npz_commit(NpzWriter *writer) {
    TRY(end_member(writer));
    int result = zipClose(writer->archive, NULL);
    writer->archive = NULL;
    TRY(check(writer, result == ZIP_OK));
    return output_commit(writer->output);
}
