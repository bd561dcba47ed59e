// Finding which file feeds which input, and fitting what it holds to that input.
#include "cli/inputs.h"

#include "base/checked.h"
#include "cli/data/csv.h"
#include "cli/data/media.h"
#include "cli/data/npy.h"
#include "cli/records.h"

#include <math.h>

static Status quantise(Arena *arena, const rn_tensor_info *info, const char *path, Tensor *tensor,
                       bool *noted) {
    Tensor stored = tensor_create(arena, (DType)info->dtype, &tensor->shape);
    for (int64_t i = 0; i < tensor_count(tensor); i++) {
        float real = (float)element_get(tensor->dtype, tensor->data, i);
        REQUIRE(!isnan(real), RN_INVALID_ARGUMENT, "%s holds NaN, which cannot be quantised", path);
        element_set(stored.dtype, stored.data, i,
                    roundf(real / (float)info->scales[0]) + (double)info->zero_points[0]);
    }
    if (!*noted) {
        cli_note("quantising %s for input \"%s\" with scale %.9g and zero point %jd", path,
                 info->name, info->scales[0], (intmax_t)info->zero_points[0]);
    }
    *noted = true;
    *tensor = stored;
    return OK;
}

static Status convert(Arena *arena, const rn_tensor_info *info, const char *path, Tensor *tensor) {
    Tensor cast = tensor_create(arena, (DType)info->dtype, &tensor->shape);
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++) {
        double value = element_get(tensor->dtype, tensor->data, i);
        if (dtype_is_float(cast.dtype)) {
            element_set(cast.dtype, cast.data, i, value);
        } else {
            element_set_int(cast.dtype, cast.data, i,
                            element_get_int(tensor->dtype, tensor->data, i));
        }
        double kept = element_get(cast.dtype, cast.data, i);
        REQUIRE(dtype_is_float(cast.dtype) ? isinf(kept) == isinf(value) : kept == value,
                RN_INVALID_ARGUMENT, "%s holds %.17g, which overflows the %s of input \"%s\"", path,
                value, dtype_name(cast.dtype), info->name);
    }
    *tensor = cast;
    return OK;
}

Status input_fit(Arena *arena, const rn_tensor_info *info, const char *path, Tensor *tensor,
                 bool *noted) {
    DType wanted = (DType)info->dtype;
    Shape shape = info_shape(info);
    bool quantises = info->scale_count == 1 && dtype_is_float(tensor->dtype);
    bool converts = (dtype_is_float(wanted) && dtype_is_float(tensor->dtype)) ||
                    (dtype_is_integer(wanted) && dtype_is_integer(tensor->dtype));
    REQUIRE((tensor->dtype == wanted || quantises || converts) &&
                shape_compatible(&shape, &tensor->shape),
            RN_INVALID_ARGUMENT, "input \"%s\" wants %s, but %s holds %s", info->name,
            describe(wanted, &shape).text, path, describe(tensor->dtype, &tensor->shape).text);
    if (tensor->dtype == wanted) {
        return OK;
    }
    return quantises ? quantise(arena, info, path, tensor, noted)
                     : convert(arena, info, path, tensor);
}

Status input_file_parse(const Invocation *call, const Loaded *loaded, const char *given,
                        InputFile *file) {
    const char *equals = path_kind(given) == PATH_MISSING ? strchr(given, '=') : NULL;
    *file = (InputFile){equals ? equals + 1 : given, .columns = cli_value(call, "columns")};
    if (equals || rn_signature_input_count(loaded->signature) == 1) {
        const char *name = equals ? arena_copy(call->arena, given, equals - given) : NULL;
        TRY(rn_signature_find_input(loaded->signature, name, &file->index));
        file->info = rn_signature_input(loaded->signature, file->index);
    }
    return OK;
}

Status input_file_check_named(const Loaded *loaded, const InputFile *file) {
    size_t index = 0;
    TRY(file->info ? OK : rn_signature_find_input(loaded->signature, NULL, &index), "-i NAME=%s",
        file->path);
    return OK;
}

static Status read_npz(Arena *arena, const Loaded *loaded, const InputFile *file, Tensor *read) {
    NamedTensors members = {0};
    TRY(npz_read(arena, file->path, &members));
    for (size_t i = 0; i < members.count; i++) {
        size_t index = file->index;
        if (!file->info || members.count > 1) {
            TRY(rn_signature_find_input(loaded->signature, members.at[i].name, &index), "%s",
                file->path);
        }
        read[index] = members.at[i].tensor;
    }
    return OK;
}

static Status read_csv(Arena *arena, const Loaded *loaded, const InputFile *file, Tensor *read,
                       RowLines *lines) {
    CsvInputs *csv = NULL;
    TRY(csv_inputs_open(arena, loaded, file, &csv));
    TRY(csv_inputs_next(csv, arena, MAX_ELEMENTS, read, lines));
    REQUIRE(lines->numbers.count, RN_INVALID_ARGUMENT, "%s has no rows of data", file->path);
    return OK;
}

static Status read_file(Invocation *call, const Loaded *loaded, const InputFile *file, Tensor *read,
                        RowLines *lines) {
    Arena *arena = call->arena;
    const char *path = file->path;
    REQUIRE(path_kind(path) != PATH_FOLDER, RN_INVALID_ARGUMENT,
            "%s is a folder: `runnel run --batch N` takes the pictures in one", path);
    if (path_has_suffix(path, ".npz")) {
        return read_npz(arena, loaded, file, read);
    }
    if (path_has_suffix(path, ".json")) {
        return records_read_json_file(arena, loaded, file, read);
    }
    if (path_is_csv(path)) {
        return read_csv(arena, loaded, file, read, lines);
    }
    REQUIRE(!path_has_suffix(path, ".tfrecord") && !path_has_suffix(path, ".tfrecords") &&
                !path_has_suffix(path, ".tfrecord.gz"),
            RN_INVALID_ARGUMENT,
            "%s is a TFRecord file: `runnel run --batch N` takes the records in one", path);
    TRY(input_file_check_named(loaded, file));
    if (!path_has_suffix(path, ".npy")) {
        bool noted = false;
        return media_read(call, arena, file->info, path, &read[file->index], &noted);
    }
    return npy_load(arena, path, &read[file->index]);
}

static Tensor make_up(Arena *arena, const rn_tensor_info *info) {
    Shape shape = info->rank < 0 ? SHAPE(1) : info_shape(info);
    shape_fix_free_sizes(&shape);
    Tensor tensor = tensor_create(arena, (DType)info->dtype, &shape);
    uint32_t state = 1;
    for (int64_t i = 0, count = tensor_count(&tensor); i < count; i++) {
        state = state * 1664525 + 1013904223;
        double unit = (state >> 8) * 0x1p-24;
        if (tensor.dtype == DT_STRING) {
            ((String *)tensor.data)[i] = (String){"", 0};
        } else if (dtype_is_integer(tensor.dtype)) { // 1 is a safe index, and no mask's padding
            element_set(tensor.dtype, tensor.data, i,
                        dtype_size(tensor.dtype) == 1 ? unit * INT8_MAX : 1);
        } else {
            element_set(tensor.dtype, tensor.data, i, 2 * unit - 1);
        }
    }
    return tensor;
}

static Status add_file(Invocation *call, const Loaded *loaded, const char *given, Tensor *inputs,
                       RowLines *lines) {
    size_t count = rn_signature_input_count(loaded->signature);
    InputFile file;
    TRY(input_file_parse(call, loaded, given, &file));
    Tensor *read = NEW_ARRAY(call->arena, Tensor, count);
    TRY(read_file(call, loaded, &file, read, lines));
    for (size_t i = 0; i < count; i++) {
        const rn_tensor_info *info = rn_signature_input(loaded->signature, i);
        bool noted = false;
        if (read[i].data) {
            REQUIRE(!inputs[i].data, RN_INVALID_ARGUMENT, "input \"%s\" is given twice",
                    info->name);
            TRY(input_fit(call->arena, info, file.path, &read[i], &noted));
            inputs[i] = read[i];
        }
    }
    return OK;
}

Status input_missing(const rn_tensor_info *info, const RowLines *lines) {
    REQUIRE(!lines->path || info->rank > 2 || (info->rank == 2 && info->dims[1] > 1),
            RN_INVALID_ARGUMENT,
            "input \"%s\" is missing: %s has no column of that name; add one, or give -i %s=FILE",
            info->name, lines->path, info->name);
    Shape shape = info_shape(info);
    return fail(RN_INVALID_ARGUMENT, "input \"%s\" is missing; give %s with -i %s=FILE", info->name,
                describe((DType)info->dtype, &shape).text, info->name);
}

static Status read_all(Invocation *call, const Loaded *loaded, bool makes_up, Tensor **inputs,
                       RowLines *lines) {
    size_t count = rn_signature_input_count(loaded->signature);
    *inputs = NEW_ARRAY(call->arena, Tensor, count);
    rn_names given = cli_values(call, "input");
    for (size_t i = 0; i < given.count; i++) {
        TRY(add_file(call, loaded, given.names[i], *inputs, lines), "%s", loaded->path);
    }
    for (size_t i = 0; i < count; i++) {
        const rn_tensor_info *info = rn_signature_input(loaded->signature, i);
        if (!(*inputs)[i].data) {
            TRY(makes_up ? OK : input_missing(info, lines), "%s", loaded->path);
            (*inputs)[i] = make_up(call->arena, info);
        }
    }
    return OK;
}

Status inputs_read(Invocation *call, const Loaded *loaded, bool makes_up, Tensor **inputs) {
    return read_all(call, loaded, makes_up, inputs, &(RowLines){0});
}

Status inputs_read_rows(Invocation *call, const Loaded *loaded, Tensor **inputs, RowLines *lines) {
    *lines = (RowLines){0};
    return read_all(call, loaded, false, inputs, lines);
}
