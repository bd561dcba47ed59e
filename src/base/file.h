// Reading files in ranges, and writing them whole or not at all. Faults name the path.
#pragma once

#include "base/text.h"

// A regular file that is open until its arena is freed, or bytes in memory that act as one.
typedef struct File {
    const char *path;
    uint64_t size;
    int descriptor;
    const void *memory;
    int64_t modified_ns;
} File;

MUST_CHECK Status file_open(Arena *arena, const char *path, const File **file);
// `data` must outlive the reads.
const File *file_from_memory(Arena *arena, const char *name, const void *data, size_t size);
// Fails unless the whole range is there, and the file is as it was when it was opened.
MUST_CHECK Status file_read(const File *file, uint64_t offset, size_t size, void *out);
// The contents are aligned to a cache line and terminated.
MUST_CHECK Status file_read_all(Arena *arena, const File *file, String *contents);
MUST_CHECK Status file_load(Arena *arena, const char *path, String *contents);

typedef enum PathKind { PATH_MISSING, PATH_FILE, PATH_FOLDER } PathKind;
PathKind path_kind(const char *path);
// Letter case does not count.
bool path_has_suffix(const char *path, const char *suffix);
// The names in a folder, sorted, without "." and "..".
MUST_CHECK Status folder_list(Arena *arena, const char *path, rn_names *names);

// A file under construction. It takes its name on commit; otherwise it goes with the arena.
typedef struct OutputFile OutputFile;
MUST_CHECK Status output_open(Arena *arena, const char *path, OutputFile **output);
MUST_CHECK Status output_write(OutputFile *output, const void *data, size_t size);
MUST_CHECK Status output_commit(OutputFile *output);
// Where the bytes are until the commit, for libraries that write by name.
const char *output_temporary_path(const OutputFile *output);
MUST_CHECK Status file_save(Arena *arena, const char *path, String contents);
