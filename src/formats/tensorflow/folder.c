// Opening a SavedModel's variables and assets.
#include "formats/tensorflow/folder.h"

#include "formats/recognise.h"

#include <limits.h>
#include <stdlib.h>

Folder *folder_create(Arena *arena, const char *path) {
    Folder *folder = NEW(arena, Folder);
    *folder =
        (Folder){arena, path ? arena_copy(arena, path, strlen(path)) : NULL, {.arena = arena}};
    return folder;
}

static bool is_within(const char *folder, const char *path) {
    char root[PATH_MAX];
    char real[PATH_MAX];
    return realpath(folder, root) && realpath(path, real) &&
           strncmp(root, real, strlen(root)) == 0 && real[strlen(root)] == '/';
}

Status folder_open(Folder *folder, const char *name, const File **file) {
    *file = table_get(&folder->files, string_from(name));
    if (*file) {
        return OK;
    }
    const char *path = folder->path ? arena_printf(folder->arena, "%s/%s", folder->path, name) : "";
    bool is_asset = strncmp(name, "assets/", strlen("assets/")) == 0;
    REQUIRE(!is_asset || path_kind(path) == PATH_MISSING || is_within(folder->path, path),
            RN_INVALID_MODEL, "%s leads out of the model's folder", name);
    Status status = file_open(folder->arena, path, file);
    if (rn_status_code(status) == RN_NOT_FOUND) {
        rn_status_free(status);
        return fail(RN_NOT_FOUND, "%s is missing from the model's folder", name);
    }
    TRY(status);
    TRY(refuse_lfs_pointer(*file), "%s", name);
    table_set(&folder->files, string_from(name), *file);
    return OK;
}

Status folder_hold(Folder *folder) {
    static const char *const parts[] = {"variables", "assets"};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const char *path = arena_printf(folder->arena, "%s/%s", folder->path, parts[i]);
        rn_names names = {0};
        TRY(path_kind(path) == PATH_FOLDER ? folder_list(folder->arena, path, &names) : OK);
        for (size_t j = 0; j < names.count; j++) {
            // A fault comes again when somebody needs the file.
            const File *file;
            rn_status_free(folder_open(
                folder, arena_printf(folder->arena, "%s/%s", parts[i], names.names[j]), &file));
        }
    }
    return OK;
}
