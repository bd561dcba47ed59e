// Turns the tensors that stand for assets' paths into constants that can give their bytes.
#include "formats/tensorflow/assets.h"

typedef struct Asset {
    Folder *folder;
    const char *name;
} Asset;

static Status load_asset(const Constant *constant, Arena *scratch, void *out) {
    (void)scratch;
    const Asset *asset = constant->recipe;
    const File *file;
    TRY(folder_open(asset->folder, asset->name, &file));
    REQUIRE(file->size == constant_bytes(constant), RN_UNSUPPORTED,
            "%s is over 2 GB, or changed during loading", asset->name);
    return file_read(file, 0, file->size, out);
}

Status asset_attach(Importer *importer, Folder *folder, String encoded) {
    Arena *arena = importer->module->arena;
    Tf__AssetFileDef *def;
    Edge edge;
    TRY(message_decode(importer->arena, &tf__asset_file_def__descriptor, encoded, &def));
    TRY(graph_find(importer->graph, def->tensor_info ? def->tensor_info->name : "", &edge),
        "asset \"%s\"", def->filename);
    Asset *asset = NEW(folder->arena, Asset);
    *asset = (Asset){folder, arena_printf(folder->arena, "assets/%s", def->filename)};

    const File *file = NULL;
    Status status = folder_open(folder, asset->name, &file);
    if (status && rn_status_code(status) == RN_EXHAUSTED) {
        return status;
    }
    Size size = status || file->size > MAX_ELEMENTS ? 0 : (Size)file->size;
    rn_status_free(status);

    String path = string_from(asset->name);
    edge.node->asset_path =
        constant_copy(arena, type_tensor(arena, DT_STRING, SCALAR_SHAPE), &path);
    edge.node->asset =
        constant_deferred(arena, type_tensor(arena, DT_U8, SHAPE(size)), load_asset, asset);
    return OK;
}
