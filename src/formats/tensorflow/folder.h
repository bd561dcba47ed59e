// The files that lie beside a SavedModel's main file.
#pragma once

#include "base/file.h"
#include "base/table.h"

typedef struct Folder {
    Arena *arena;     // keeps the files open
    const char *path; // NULL for a model in memory, which has no files
    Table files;
} Folder;

Folder *folder_create(Arena *arena, const char *path);
// Opens a file, once, by its path below the folder; RN_NOT_FOUND where there is none. An asset's
// name is the model's choice, so it must not lead out of the folder, not even by a link.
MUST_CHECK Status folder_open(Folder *folder, const char *name, const File **file);
// Opens the variables and assets now, so that the model can be read after its folder is gone.
MUST_CHECK Status folder_hold(Folder *folder);
