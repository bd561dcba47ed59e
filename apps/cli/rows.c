// Readers of rows: .npy, CSV and TFRecord files, and folders of pictures.
#include "cli/rows.h"

#include "base/checked.h"
#include "base/crc32c.h"
#include "cli/data/csv.h"
#include "cli/data/media.h"
#include "cli/data/npy.h"
#include "cli/records.h"

#include <zlib.h>

struct RowReader {
    Status (*next)(RowReader *reader, Batch *batch);
    Invocation *call;
    InputFile file;
    int64_t done;
    bool noted;
    CsvInputs *csv;
    Npy npy;
    gzFile records;
    uint64_t size;
    ARRAY(const char *) pictures;
};

static Status next_csv(RowReader *reader, Batch *batch) {
    TRY(csv_inputs_next(reader->csv, batch->arena, batch->most, batch->inputs, &batch->lines));
    batch->rows = (int64_t)batch->lines.numbers.count;
    batch->progress = csv_inputs_progress(reader->csv);
    return OK;
}

static Status next_npy(RowReader *reader, Batch *batch) {
    int64_t total = reader->npy.shape.dims[0];
    batch->rows = int_min(batch->most, total - reader->done);
    batch->progress = total ? (double)(reader->done + batch->rows) / (double)total : 1;
    return npy_read_rows(batch->arena, &reader->npy, reader->done, batch->rows,
                         &batch->inputs[reader->file.index]);
}

enum { MAX_RECORD = 1 << 30 };

// Reads bytes and the checksum that follows them. At the file's end, `*found` is false.
static Status read_checked(RowReader *reader, void *data, size_t size, bool *found) {
    uint32_t checksum = 0;
    int count = gzread(reader->records, data, (unsigned)size);
    int fault = Z_OK;
    gzerror(reader->records, &fault);
    if (found && count == 0 && fault == Z_OK) {
        *found = false;
        return OK;
    }
    REQUIRE(count == (int)size &&
                gzread(reader->records, &checksum, sizeof checksum) == sizeof checksum,
            RN_INVALID_ARGUMENT, "it is cut short");
    REQUIRE(checksum == crc32c_mask(crc32c_extend(0, data, size)), RN_INVALID_ARGUMENT,
            "its checksum is wrong: the file is damaged, or is not a TFRecord");
    return OK;
}

static Status read_record(RowReader *reader, Arena *arena, String *record, bool *found) {
    uint64_t size = 0;
    TRY(read_checked(reader, &size, sizeof size, found));
    REQUIRE(size <= MAX_RECORD, RN_EXHAUSTED, "it is past the limit of %d MB", MAX_RECORD >> 20);
    *record = (String){arena_buffer(arena, size), size};
    return *found ? read_checked(reader, (void *)record->data, size, NULL) : OK;
}

static Status next_records(RowReader *reader, Batch *batch) {
    ARRAY(String) records = {0};
    for (bool found = true; found && (int64_t)records.count < batch->most;) {
        String record = {0};
        TRY(read_record(reader, batch->arena, &record, &found), "%s: record %jd", reader->file.path,
            (intmax_t)(reader->done + records.count + 1));
        if (found) {
            ARRAY_PUSH(batch->arena, records, record);
        }
    }
    batch->rows = (int64_t)records.count;
    batch->inputs[reader->file.index] = (Tensor){
        DT_STRING, reader->file.info->rank == 2 ? SHAPE(batch->rows, 1) : SHAPE(batch->rows),
        records.at};
    batch->progress = (double)gzoffset(reader->records) / (double)(reader->size + 1);
    return OK;
}

static Status next_pictures(RowReader *reader, Batch *batch) {
    batch->rows = int_min(batch->most, (int64_t)reader->pictures.count - reader->done);
    batch->names = (rn_names){reader->pictures.at + reader->done, (size_t)batch->rows};
    batch->progress = (double)(reader->done + batch->rows) / (double)reader->pictures.count;
    Tensor *all = &batch->inputs[reader->file.index];
    Arena *scratch = arena_create(batch->arena);
    Shape first = {0};
    for (int64_t i = 0; i < batch->rows; i++, arena_reset(scratch)) {
        const char *path = arena_printf(scratch, "%s/%s", reader->file.path, batch->names.names[i]);
        Tensor one;
        TRY(media_read(reader->call, scratch, reader->file.info, path, &one, &reader->noted));
        if (i == 0) {
            Shape shape = first = one.shape;
            REQUIRE(shape.rank && shape.dims[0] == 1, RN_INVALID_ARGUMENT,
                    "input \"%s\" has no batch axis", reader->file.info->name);
            shape.dims[0] = batch->rows;
            *all = tensor_create(batch->arena, one.dtype, &shape);
        }
        REQUIRE(shape_equal(&one.shape, &first), RN_INVALID_ARGUMENT,
                "%s differs in size from the picture before it; use --batch 1, or fix the size "
                "with --shape",
                path);
        const void *data =
            one.dtype == DT_STRING ? tensor_clone(batch->arena, &one).data : one.data;
        memcpy((char *)all->data + i * tensor_bytes(&one), data, tensor_bytes(&one));
    }
    return OK;
}

static Status open_folder(Arena *arena, RowReader *reader) {
    rn_names names;
    ARRAY(const char *) others = {0};
    TRY(folder_list(arena, reader->file.path, &names));
    for (size_t i = 0; i < names.count; i++) {
        if (names.names[i][0] == '.') {
            continue;
        }
        if (path_is_picture(names.names[i])) {
            ARRAY_PUSH(arena, reader->pictures, names.names[i]);
        } else {
            ARRAY_PUSH(arena, others, names.names[i]);
        }
    }
    REQUIRE(reader->pictures.count, RN_NOT_FOUND, "%s holds no PNG, JPEG or BMP file",
            reader->file.path);
    if (others.count) {
        cli_note("%s: leaving out \"%s\", which is no PNG, JPEG or BMP file%s", reader->file.path,
                 others.at[0],
                 others.count > 1 ? arena_printf(arena, ", and %zu more", others.count - 1) : "");
    }
    reader->next = next_pictures;
    return OK;
}

static void close_records(void *records) {
    gzclose(records);
}

Status rows_open(Invocation *call, const Loaded *loaded, const InputFile *file,
                 RowReader **opened) {
    Arena *arena = call->arena;
    RowReader *reader = *opened = NEW(arena, RowReader);
    *reader = (RowReader){next_csv, call, *file};
    if (path_is_csv(file->path)) {
        return csv_inputs_open(arena, loaded, file, &reader->csv);
    }
    TRY(input_file_check_named(loaded, file));
    if (path_kind(file->path) == PATH_FOLDER) {
        return open_folder(arena, reader);
    }
    const File *source = NULL;
    TRY(file_open(arena, file->path, &source));
    if (path_has_suffix(file->path, ".npy")) {
        reader->next = next_npy;
        TRY(npy_open(arena, source, &reader->npy));
        REQUIRE(reader->npy.shape.rank, RN_INVALID_ARGUMENT, "%s holds a scalar, which has no rows",
                file->path);
        return OK;
    }
    REQUIRE(file->info->dtype == RN_STRING, RN_INVALID_ARGUMENT,
            "%s: --batch reads .npy and CSV files, folders of pictures, and for a string input "
            "TFRecord files",
            file->path);
    reader->next = next_records;
    reader->size = source->size;
    reader->records = gzopen(file->path, "rbe");
    REQUIRE(reader->records, RN_IO_ERROR, "%s cannot be opened", file->path);
    arena_defer(arena, close_records, reader->records);
    return OK;
}

Status rows_next(RowReader *reader, Batch *batch) {
    TRY(reader->next(reader, batch));
    reader->done += batch->rows;
    return OK;
}
