// Inputs from JSON.
#include "cli/records.h"

static Status read_one(Arena *arena, const rn_tensor_info *info, const json_t *value,
                       Tensor *tensor) {
    // Real numbers for a quantised input are quantised later, with a note.
    DType dtype = info->scale_count && json_has_real(value) ? DT_F32 : (DType)info->dtype;
    TRY(json_to_tensor(arena, value, dtype, tensor), "input \"%s\"", info->name);
    return OK;
}

Status records_read_json(Arena *arena, const Loaded *loaded, const InputFile *file,
                         const json_t *value, Tensor *read) {
    if (!json_is_record(value)) {
        size_t index = file->index;
        TRY(file->info ? OK : rn_signature_find_input(loaded->signature, NULL, &index));
        return read_one(arena, file->info, value, &read[index]);
    }
    const char *name = NULL;
    json_t *member = NULL;
    json_object_foreach((json_t *)value, name, member) {
        size_t index = 0;
        TRY(rn_signature_find_input(loaded->signature, name, &index));
        TRY(read_one(arena, rn_signature_input(loaded->signature, index), member, &read[index]));
    }
    return OK;
}
