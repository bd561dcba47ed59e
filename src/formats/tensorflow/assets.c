// Finds assets, and keeps them within the model's folder.
#include "formats/tensorflow/assets.h"

#include "formats/recognise.h"

#include <limits.h>
#include <stdlib.h>

typedef struct Asset {
    const char *folder, *name;
} Asset;

static Status open_asset(Arena *arena, const Asset *asset, const File **file) {
    char root[PATH_MAX];
    char path[PATH_MAX];
    REQUIRE(asset->folder && realpath(asset->folder, root) &&
                realpath(arena_printf(arena, "%s/%s", root, asset->name), path),
            RN_NOT_FOUND, "%s is missing from the model's folder", asset->name);
    size_t length = strlen(root);
    REQUIRE(strncmp(root, path, length) == 0 && path[length] == '/', RN_INVALID_MODEL,
            "%s leads out of the model's folder", asset->name);
    TRY(file_open(arena, arena_copy(arena, path, strlen(path)), file));
    TRY(refuse_lfs_pointer(*file), "%s", asset->name);
    REQUIRE((*file)->size <= MAX_ELEMENTS, RN_UNSUPPORTED, "%s is over 2 GB", asset->name);
    return OK;
}

static Status load_asset(const Constant *constant, Arena *scratch, void *out) {
    const Asset *asset = constant->recipe;
    const File *file;
    TRY(open_asset(scratch, asset, &file));
    REQUIRE(file->size == constant_bytes(constant), RN_IO_ERROR, "%s changed during loading",
            asset->name);
    return file_read(file, 0, file->size, out);
}

Status asset_attach(Importer *importer, const char *folder, String encoded) {
    Arena *arena = importer->module->arena;
    Tf__AssetFileDef *def;
    Edge edge;
    TRY(message_decode(importer->arena, &tf__asset_file_def__descriptor, encoded, &def));
    TRY(graph_find(importer->graph, def->tensor_info ? def->tensor_info->name : "", &edge),
        "asset \"%s\"", def->filename);
    Asset *asset = NEW(importer->arena, Asset);
    *asset = (Asset){folder, arena_printf(importer->arena, "assets/%s", def->filename)};

    Arena *scratch = arena_create(importer->arena);
    const File *file = NULL;
    Status status = open_asset(scratch, asset, &file);
    Size size = status ? 0 : (Size)file->size;
    arena_free(scratch);
    if (status && rn_status_code(status) == RN_EXHAUSTED) {
        return status;
    }
    rn_status_free(status);

    String path = string_from(asset->name);
    edge.node->asset_path =
        constant_copy(arena, type_tensor(arena, DT_STRING, SCALAR_SHAPE), &path);
    edge.node->asset =
        constant_deferred(arena, type_tensor(arena, DT_U8, SHAPE(size)), load_asset, asset);
    return OK;
}
