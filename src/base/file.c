// Files and folders on POSIX.
#include "base/file.h"

#include "base/budget.h"
#include "base/cpu.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static Status system_fault(const char *path) {
    return fail(errno == ENOENT ? RN_NOT_FOUND : RN_IO_ERROR, "%s: %s", path, strerror(errno));
}

static void close_file(void *handle) {
    close(((File *)handle)->descriptor);
}

static int64_t modified_ns(const struct stat *facts) {
    return (int64_t)((uint64_t)facts->st_mtim.tv_sec * 1000000000 + facts->st_mtim.tv_nsec);
}

Status file_open(Arena *arena, const char *path, const File **file) {
    File *opened = NEW(arena, File);
    opened->path = arena_copy(arena, path, strlen(path));
    // Without O_NONBLOCK, a named pipe in a model's folder would hang the load.
    opened->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (opened->descriptor < 0) {
        return system_fault(path);
    }
    arena_defer(arena, close_file, opened);
    struct stat facts;
    if (fstat(opened->descriptor, &facts) != 0) {
        return system_fault(path);
    }
    REQUIRE(S_ISREG(facts.st_mode), RN_IO_ERROR, "%s: not a regular file", path);
    opened->size = (uint64_t)facts.st_size;
    opened->modified_ns = modified_ns(&facts);
    arena_budget(arena)->input_bytes += opened->size;
    *file = opened;
    return OK;
}

const File *file_from_memory(Arena *arena, const char *name, const void *data, size_t size) {
    File *file = NEW(arena, File);
    *file = (File){arena_copy(arena, name, strlen(name)), size, -1, data};
    arena_budget(arena)->input_bytes += size;
    return file;
}

static Status cut_short(const File *file, uint64_t offset, size_t size) {
    return fail(RN_INVALID_MODEL, "%s: the file is cut short: it lacks %zu bytes at offset %ju",
                file->path, size, (uintmax_t)offset);
}

// Pieces of two versions of a file would make a third that nobody wrote.
static Status check_unchanged(const File *file) {
    struct stat facts;
    if (fstat(file->descriptor, &facts) != 0) {
        return system_fault(file->path);
    }
    REQUIRE((uint64_t)facts.st_size == file->size && modified_ns(&facts) == file->modified_ns,
            RN_IO_ERROR, "%s: the file changed while it was being read", file->path);
    return OK;
}

Status file_read(const File *file, uint64_t offset, size_t size, void *out) {
    if (offset > file->size || size > file->size - offset) {
        return cut_short(file, offset, size);
    }
    if (file->descriptor < 0 && size) {
        memcpy(out, (const char *)file->memory + offset, size);
        return OK;
    }
    for (size_t done = 0; done < size;) {
        ssize_t count =
            pread(file->descriptor, (char *)out + done, size - done, (off_t)(offset + done));
        if (count == 0) {
            return cut_short(file, offset, size);
        }
        if (count < 0 && errno != EINTR) {
            return system_fault(file->path);
        }
        done += count > 0 ? (size_t)count : 0;
    }
    return size ? check_unchanged(file) : OK;
}

Status file_read_all(Arena *arena, const File *file, String *contents) {
    char *data = arena_buffer(arena, file->size + 1);
    TRY(file_read(file, 0, file->size, data));
    data[file->size] = '\0';
    *contents = (String){data, file->size};
    return OK;
}

Status file_load(Arena *arena, const char *path, String *contents) {
    Arena *open_file = arena_create(arena);
    const File *file = NULL;
    Status status = file_open(open_file, path, &file);
    status = status ? status : file_read_all(arena, file, contents);
    arena_free(open_file);
    return status;
}

bool path_has_suffix(const char *path, const char *suffix) {
    size_t length = strlen(path);
    return length >= strlen(suffix) && strcasecmp(path + length - strlen(suffix), suffix) == 0;
}

PathKind path_kind(const char *path) {
    struct stat facts;
    if (stat(path, &facts) != 0) {
        return PATH_MISSING;
    }
    return S_ISDIR(facts.st_mode) ? PATH_FOLDER : PATH_FILE;
}

static void close_folder(void *handle) {
    closedir(handle);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

Status folder_list(Arena *arena, const char *path, rn_names *names) {
    Arena *open_folder = arena_create(arena);
    DIR *folder = opendir(path);
    if (!folder) {
        return system_fault(path);
    }
    arena_defer(open_folder, close_folder, folder);
    ARRAY(const char *) found = {0};
    for (struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0) {
            ARRAY_PUSH(arena, found, arena_copy(arena, entry->d_name, strlen(entry->d_name)));
        }
    }
    arena_free(open_folder);
    if (found.count) {
        qsort(found.at, found.count, sizeof *found.at, compare_names);
    }
    *names = (rn_names){found.at, found.count};
    return OK;
}

// The bytes go to a file without a name, so that not even a killed process leaves any behind. On
// commit, or from the start where the file system has no such files, it is called `part`.
struct OutputFile {
    const char *path;      // as given
    const char *target;    // behind any links; NULL for what cannot be replaced, such as a pipe
    const char *part;      // beside the target
    const char *temporary; // a path that leads to the bytes
    char by_descriptor[32];
    int descriptor;
    bool has_part;
};

static void discard_output(void *handle) {
    OutputFile *output = handle;
    close(output->descriptor);
    if (output->has_part) {
        unlink(output->part);
    }
}

// Such a path may lead to a regular file, but whoever opened that expects the bytes in it.
static bool names_descriptor(const char *path) {
    return fnmatch("/dev/std*", path, FNM_PATHNAME) == 0 || fnmatch("/dev/fd/*", path, 0) == 0 ||
           fnmatch("/proc/*/fd/*", path, 0) == 0;
}

static void open_beside_target(Arena *arena, OutputFile *output, mode_t mode) {
    const char *slash = strrchr(output->target, '/');
    const char *folder =
        slash ? arena_copy(arena, output->target, slash + 1 - output->target) : "./";
    output->part = arena_printf(arena, "%s.runnel-%d-%jx.part", folder, (int)getpid(),
                                (intmax_t)clock_now_ns());
    output->descriptor = access("/proc/self/fd", X_OK) == 0
                             ? open(folder, O_WRONLY | O_CLOEXEC | O_TMPFILE, mode)
                             : -1;
    if (output->descriptor >= 0) {
        snprintf(output->by_descriptor, sizeof output->by_descriptor, "/proc/self/fd/%d",
                 output->descriptor);
        output->temporary = output->by_descriptor;
    } else {
        output->descriptor = open(output->part, O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, mode);
        output->temporary = output->part;
        output->has_part = true;
    }
}

Status output_open(Arena *arena, const char *path, OutputFile **output) {
    OutputFile *opened = NEW(arena, OutputFile);
    opened->path = opened->temporary = arena_copy(arena, path, strlen(path));
    struct stat facts;
    bool exists = stat(path, &facts) == 0;
    if (names_descriptor(path) || (exists && !S_ISREG(facts.st_mode))) {
        opened->descriptor = open(path, O_WRONLY | O_CLOEXEC | O_APPEND);
    } else {
        char real[PATH_MAX];
        bool is_resolved = exists && realpath(path, real);
        opened->target = is_resolved ? arena_copy(arena, real, strlen(real)) : opened->path;
        open_beside_target(arena, opened, exists ? facts.st_mode & ACCESSPERMS : DEFFILEMODE);
    }
    if (opened->descriptor < 0) {
        return system_fault(path);
    }
    arena_defer(arena, discard_output, opened);
    if (exists && opened->target) {
        fchmod(opened->descriptor, facts.st_mode & ACCESSPERMS); // whatever the umask
    }
    *output = opened;
    return OK;
}

Status output_write(OutputFile *output, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = write(output->descriptor, (const char *)data + done, size - done);
        if (count < 0 && errno != EINTR) {
            return system_fault(output->path);
        }
        done += count > 0 ? (size_t)count : 0;
    }
    return OK;
}

Status output_commit(OutputFile *output) {
    if (!output->target) {
        return OK;
    }
    if (fdatasync(output->descriptor) != 0) {
        return system_fault(output->path);
    }
    // A link cannot replace a file, and a rename needs a name.
    output->has_part = output->has_part || linkat(AT_FDCWD, output->temporary, AT_FDCWD,
                                                  output->part, AT_SYMLINK_FOLLOW) == 0;
    if (!output->has_part || rename(output->part, output->target) != 0) {
        return system_fault(output->path);
    }
    output->has_part = false;
    return OK;
}

const char *output_temporary_path(const OutputFile *output) {
    return output->temporary;
}

Status file_save(Arena *arena, const char *path, String contents) {
    OutputFile *output = NULL;
    TRY(output_open(arena, path, &output));
    TRY(output_write(output, contents.data, contents.size));
    return output_commit(output);
}
