// Writing outputs as .npz, .npy, CSV, JSON or JSON lines, a batch at a time.
#include "cli/outputs.h"

#include "base/checked.h"
#include "cli/data/csv.h"
#include "cli/data/json.h"
#include "cli/data/npy.h"
#include "cli/inputs.h"

#include <stdio.h>

typedef enum Format { FORMAT_NPZ, FORMAT_NPY, FORMAT_CSV, FORMAT_JSON, FORMAT_JSON_LINES } Format;

// An array's header needs its length, so its batches wait in a file, each as a .npy of its own.
typedef struct Spool {
    OutputFile *file;
    ARRAY(size_t) sizes;
    size_t string_size;
} Spool;

struct Sink {
    Arena *arena;
    const rn_signature *signature;
    const char *path;
    Format format;
    bool by_rows;
    OutputFile *file; // NULL for standard output, and for an archive
    NpzWriter *archive;
    size_t count;
    Tensor *totals; // the type of each output, and its shape so far
    Spool *spools;
    int64_t batches;
};

Status sink_open(Invocation *call, const rn_signature *signature, const char *path, bool by_rows,
                 Sink **opened) {
    static const char *const suffixes[] = {".npz", ".npy", ".csv", ".json", ".jsonl"};
    Arena *arena = call->arena;
    size_t count = rn_signature_output_count(signature);
    size_t format = path ? 0 : FORMAT_JSON;
    while (path && format < COUNT_OF(suffixes) && !path_has_suffix(path, suffixes[format])) {
        format++;
    }
    if (format == COUNT_OF(suffixes) || (format == FORMAT_NPY && count != 1)) {
        return cli_misuse(
            call, "%s: the output file is .npz, .csv, .json or .jsonl, or .npy for one output",
            path);
    }
    Sink *sink = *opened = NEW(arena, Sink);
    *sink = (Sink){arena,
                   signature,
                   path,
                   by_rows && format == FORMAT_JSON ? FORMAT_JSON_LINES : (Format)format,
                   by_rows,
                   .count = count,
                   NEW_ARRAY(arena, Tensor, count),
                   NEW_ARRAY(arena, Spool, count)};
    if (format == FORMAT_NPZ) {
        return npz_create(arena, path, &sink->archive);
    }
    return path ? output_open(arena, path, &sink->file) : OK;
}

static const char *name_of(const Sink *sink, size_t output) {
    return rn_signature_output(sink->signature, output)->name;
}

// Writes the text, and empties it.
static Status emit(Sink *sink, Text *text) {
    size_t size = text->size;
    text->size = 0;
    if (sink->archive) {
        return npz_append(sink->archive, text->data, size);
    }
    if (sink->file) {
        return output_write(sink->file, text->data, size);
    }
    REQUIRE(!size || (fwrite(text->data, 1, size, stdout) == size && fflush(stdout) == 0),
            RN_IO_ERROR, "cannot write to standard output");
    return OK;
}

static Status count_rows(Sink *sink, const Tensor *outputs, int64_t *rows) {
    bool needs_even_rows = sink->format != FORMAT_JSON_LINES;
    for (size_t i = 0; i < sink->count; i++) {
        Shape shape = outputs[i].shape;
        *rows = i ? *rows : shape.dims[0];
        REQUIRE(shape.rank > 0 && shape.dims[0] == *rows, RN_INVALID_ARGUMENT,
                "output \"%s\" is %s, which is not one row for each input row", name_of(sink, i),
                describe(outputs[i].dtype, &shape).text);
        Shape *total = &sink->totals[i].shape;
        shape.dims[0] = total->dims[0];
        REQUIRE(!sink->batches || !needs_even_rows || shape_equal(&shape, total),
                RN_INVALID_ARGUMENT,
                "the rows of output \"%s\" differ in shape from batch to batch; write .jsonl",
                name_of(sink, i));
        shape.dims[0] += *rows;
        sink->totals[i] = (Tensor){outputs[i].dtype, shape};
    }
    return OK;
}

static void write_json(const Sink *sink, Text *out, const Tensor *outputs, int64_t row,
                       const char *name) {
    text_puts(out, name ? "{\"file\": " : "{");
    if (name) {
        json_write_string(out, string_from(name));
    }
    for (size_t i = 0; i < sink->count; i++) {
        text_puts(out, i || name ? ", " : "");
        json_write_string(out, string_from(name_of(sink, i)));
        text_puts(out, ": ");
        json_write_tensor(out, &outputs[i], row);
    }
    text_puts(out, "}\n");
}

static void write_csv_value(Text *out, const Tensor *tensor, int64_t index) {
    if (tensor->dtype == DT_STRING) {
        csv_write_text(out, ((const String *)tensor->data)[index]);
        return;
    }
    if (!dtype_is_complex(tensor->dtype)) {
        write_number(out, tensor->dtype, tensor->data, index);
        return;
    }
    text_putc(out, '"');
    json_write_element(out, tensor, index);
    text_putc(out, '"');
}

// Row -1 is the header.
static void write_csv(const Sink *sink, Text *out, const Tensor *outputs, int64_t row,
                      const char *name) {
    size_t start = out->size;
    if (name) {
        csv_write_text(out, string_from(name));
    }
    for (size_t i = 0; i < sink->count; i++) {
        int64_t width = shape_product(&outputs[i].shape, 1, outputs[i].shape.rank);
        for (int64_t column = 0; column < width; column++) {
            if (out->size > start) {
                text_putc(out, ',');
            }
            if (row >= 0) {
                write_csv_value(out, &outputs[i], row * width + column);
            } else {
                const char *title = arena_printf(out->arena, width > 1 ? "%s_%jd" : "%s",
                                                 name_of(sink, i), (intmax_t)column);
                csv_write_text(out, string_from(title));
            }
        }
    }
    text_putc(out, '\n');
}

static Status add_array(Sink *sink, Text *out, size_t output, const Tensor *tensor) {
    Spool *spool = &sink->spools[output];
    size_t string_size = npy_string_size(tensor);
    npy_write_header(out, tensor->dtype, &tensor->shape, string_size);
    npy_write_elements(out, tensor, string_size);
    if (!sink->by_rows) {
        TRY(sink->archive ? npz_begin(sink->archive, name_of(sink, output)) : OK);
        return emit(sink, out);
    }
    TRY(spool->file ? OK : output_open(sink->arena, sink->path, &spool->file));
    spool->string_size = (size_t)int_max((int64_t)spool->string_size, (int64_t)string_size);
    ARRAY_PUSH(sink->arena, spool->sizes, out->size);
    out->size = 0;
    return output_write(spool->file, out->data, spool->sizes.at[spool->sizes.count - 1]);
}

// Empty where the row could have come from any of several files; NULL where there are none.
static const char *file_of(rn_names names, int64_t row, int64_t rows) {
    if (names.count <= 1) {
        return names.count ? names.names[0] : NULL;
    }
    return (int64_t)names.count == rows ? names.names[row] : "";
}

Status sink_add(Sink *sink, Arena *scratch, const Tensor *outputs, rn_names names) {
    Text out = {.arena = scratch};
    int64_t rows = 0;
    bool is_table = sink->format == FORMAT_CSV || sink->format == FORMAT_JSON_LINES;
    TRY(sink->by_rows || is_table ? count_rows(sink, outputs, &rows) : OK);
    for (size_t i = 0; sink->format <= FORMAT_NPY && i < sink->count; i++) {
        TRY(add_array(sink, &out, i, &outputs[i]));
    }
    if (sink->format == FORMAT_JSON) {
        write_json(sink, &out, outputs, -1, NULL);
    }
    if (sink->format == FORMAT_CSV && !sink->batches) {
        write_csv(sink, &out, outputs, -1, names.count ? "file" : NULL);
    }
    for (int64_t row = 0; is_table && row < rows; row++) {
        (sink->format == FORMAT_CSV ? write_csv : write_json)(sink, &out, outputs, row,
                                                              file_of(names, row, rows));
    }
    sink->batches++;
    return emit(sink, &out);
}

static Status join_spool(Sink *sink, size_t output) {
    const Spool *spool = &sink->spools[output];
    const File *file = NULL;
    TRY(file_open(sink->arena, output_temporary_path(spool->file), &file));
    TRY(sink->archive ? npz_begin(sink->archive, name_of(sink, output)) : OK);
    Arena *scratch = arena_create(sink->arena);
    uint64_t offset = 0;
    for (size_t i = 0; i < spool->sizes.count; offset += spool->sizes.at[i++]) {
        arena_reset(scratch);
        Text out = {.arena = scratch};
        void *bytes = arena_buffer(scratch, spool->sizes.at[i]);
        Tensor batch;
        TRY(file_read(file, offset, spool->sizes.at[i], bytes));
        TRY(npy_read(scratch, file_from_memory(scratch, file->path, bytes, spool->sizes.at[i]),
                     &batch));
        if (i == 0) {
            npy_write_header(&out, batch.dtype, &sink->totals[output].shape, spool->string_size);
        }
        npy_write_elements(&out, &batch, spool->string_size);
        TRY(emit(sink, &out));
    }
    return OK;
}

Status sink_finish(Sink *sink) {
    for (size_t i = 0; i < sink->count; i++) {
        TRY(sink->spools[i].file ? join_spool(sink, i) : OK);
    }
    if (sink->archive) {
        return npz_commit(sink->archive);
    }
    return sink->file ? output_commit(sink->file) : OK;
}
