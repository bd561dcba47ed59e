// Inputs from a CSV file: by the names in its header, or else all its columns for one input.
#include "cli/records.h"

#include "api/examples.h"
#include "base/checked.h"
#include "base/wire.h"
#include "cli/data/csv.h"

#include <ctype.h>

// Lines above the header, such as a title, that are looked through.
enum { MAX_PREAMBLE = 20 };

// A run of columns that feeds one input.
typedef struct Target {
    const rn_tensor_info *info;
    size_t input, column, width;
    const Feature *feature; // where the column is one feature of the input's examples
} Target;

struct CsvInputs {
    const char *path;
    Csv *csv;
    ARRAY(Target) targets;
    size_t column_count;
    Features features; // of the input that the file is for
};

static int fold_letter(char letter) {
    return letter == ' ' || letter == '-' ? '_' : tolower((unsigned char)letter);
}

// Apart from letter case, spaces or dashes for underscores, and a tensor's ":0".
static bool names_match(String field, const char *name) {
    size_t i = 0;
    while (i < field.size && name[i] && fold_letter(field.data[i]) == fold_letter(name[i])) {
        i++;
    }
    return i == field.size && (!name[i] || strcmp(name + i, ":0") == 0);
}

// `*column` is the row's count where no field matches. An exact name wins over the others.
static Status find_column(const CsvRow *header, const char *name, size_t *column) {
    size_t matches[2] = {0}; // loose, exact
    *column = header->count;
    for (size_t i = 0; i < header->count; i++) {
        bool is_exact = string_is(header->fields[i], name);
        if (is_exact || (!matches[true] && names_match(header->fields[i], name))) {
            matches[is_exact]++;
            *column = i;
        }
    }
    REQUIRE(matches[matches[true] > 0] <= 1, RN_INVALID_ARGUMENT,
            "line %jd: more than one column is named \"%s\"", (intmax_t)header->line, name);
    return OK;
}

// The values in one row of the input, or 0 where that is free.
static size_t row_width(const rn_tensor_info *info) {
    Shape shape = info_shape(info);
    return (size_t)int_max(info->rank < 0 ? 0 : shape_product(&shape, 1, shape.rank), 0);
}

static Status match_header(Arena *arena, CsvInputs *c, const Loaded *loaded, const InputFile *file,
                           const CsvRow *row) {
    for (size_t i = 0; i < rn_signature_input_count(loaded->signature); i++) {
        const rn_tensor_info *info = rn_signature_input(loaded->signature, i);
        size_t column = 0;
        TRY(find_column(row, info->name, &column));
        if (column < row->count && row_width(info) <= 1 && (!file->info || info == file->info)) {
            ARRAY_PUSH(arena, c->targets, (Target){info, i, column, 1});
        }
    }
    bool finds_features = c->targets.count == 0;
    for (const Feature *feature = c->features.at;
         finds_features && feature != c->features.at + c->features.count; feature++) {
        size_t column = 0;
        TRY(find_column(row, feature->name.data, &column));
        if (column < row->count) {
            ARRAY_PUSH(arena, c->targets, (Target){file->info, file->index, column, 1, feature});
        }
    }
    c->column_count = row->count;
    return OK;
}

static size_t count_numbers(const CsvInputs *c, const CsvRow *row) {
    size_t count = 0;
    for (size_t i = 0; i < row->count; i++) {
        count += csv_is_number(c->csv, row->fields[i]);
    }
    return count;
}

// A data frame without column names is saved under the header 0, 1, 2 and so on.
static bool numbers_columns(Arena *arena, const CsvRow *rows, size_t count) {
    size_t first = rows->fields[0].size == 0;
    bool counts = count > 1 && rows->count > first + 1 &&
                  strpbrk(rows[1].fields[rows[1].count - 1].data, ".,");
    for (size_t i = first; counts && i < rows->count; i++) {
        counts = string_is(rows->fields[i], arena_printf(arena, "%zu", i - first));
    }
    return counts;
}

// Without names, rows of words above the numbers are a title and a header.
static void take_all_columns(Arena *arena, CsvInputs *c, const InputFile *file, const CsvRow *rows,
                             size_t count) {
    size_t skipped = 0;
    bool is_numeric = file->info->dtype != RN_STRING;
    while (is_numeric && skipped + 1 < count && skipped < MAX_PREAMBLE &&
           !count_numbers(c, &rows[skipped])) {
        skipped++;
    }
    if (is_numeric && numbers_columns(arena, rows + skipped, count - skipped)) {
        cli_note("%s: taking line %jd, which counts from 0, as the header", c->path,
                 (intmax_t)rows[skipped].line);
        skipped++;
    }
    c->column_count = rows[skipped].count;
    // A first column without a name holds row numbers.
    size_t first = skipped && rows[skipped - 1].fields[0].size == 0 &&
                   rows[skipped - 1].count == c->column_count;
    ARRAY_PUSH(arena, c->targets,
               (Target){file->info, file->index, first, c->column_count - first});
    csv_skip(c->csv, skipped);
}

static Status find_targets(Arena *arena, CsvInputs *c, const Loaded *loaded,
                           const InputFile *file) {
    const CsvRow *rows = NULL;
    size_t count = 0;
    TRY(csv_peek(c->csv, &rows, &count));
    REQUIRE(count, RN_INVALID_ARGUMENT, "it is empty");
    for (size_t i = 0; i < count && i <= MAX_PREAMBLE; i++) {
        TRY(match_header(arena, c, loaded, file, &rows[i]));
        if (c->targets.count) {
            csv_skip(c->csv, i + 1);
            return OK;
        }
    }
    REQUIRE(
        file->info, RN_INVALID_ARGUMENT,
        "no header names an input, such as \"%s\"; or give one input all columns with -i NAME=FILE",
        rn_signature_input_count(loaded->signature) ? rn_signature_input(loaded->signature, 0)->name
                                                    : "");
    take_all_columns(arena, c, file, rows, count);
    return OK;
}

Status csv_inputs_open(Arena *arena, const Loaded *loaded, const InputFile *file,
                       CsvInputs **inputs) {
    CsvInputs *c = *inputs = NEW(arena, CsvInputs);
    c->path = file->path;
    c->features =
        file->info ? signature_features(arena, loaded->signature, file->index) : c->features;
    TRY(csv_open(arena, file->path, &c->csv));
    TRY(find_targets(arena, c, loaded, file), "%s", file->path);
    return OK;
}

// A quantised input's columns hold real values, which are quantised later, with a note.
static DType stored_type(const Target *target) {
    return target->info->scale_count ? DT_F32 : (DType)target->info->dtype;
}

typedef union Element {
    String string;
    double number[2];
} Element;

static Status read_field(CsvInputs *c, const CsvRow *row, size_t column, DType dtype,
                         Element *element) {
    element->string = column < row->count ? row->fields[column] : (String){"", 0};
    TRY(dtype == DT_STRING ? OK : csv_read_number(c->csv, element->string, dtype, element, 0),
        "column %zu", column + 1);
    return OK;
}

// An empty field is a feature that the example lacks.
static Status read_example(CsvInputs *c, const CsvRow *row, Text *examples) {
    Text out = {.arena = examples->arena};
    size_t opened = example_open(&out);
    for (const Target *target = c->targets.at; target < c->targets.at + c->targets.count;
         target++) {
        Element element;
        if (target->column < row->count && row->fields[target->column].size) {
            TRY(read_field(c, row, target->column, target->feature->dtype, &element));
            example_put(&out, target->feature->name,
                        &(Tensor){target->feature->dtype, SCALAR_SHAPE, &element});
        }
    }
    wire_close(&out, opened);
    text_append(examples, &(String){out.data, out.size}, sizeof(String));
    return OK;
}

static Status read_row(CsvInputs *c, const CsvRow *row, Text *elements) {
    REQUIRE(row->count <= c->column_count, RN_INVALID_ARGUMENT, "it has %zu values, not %zu",
            row->count, c->column_count);
    if (c->targets.at->feature) {
        return read_example(c, row, elements);
    }
    for (size_t i = 0; i < c->targets.count; i++) {
        const Target *target = &c->targets.at[i];
        DType dtype = stored_type(target);
        for (size_t column = target->column; column < target->column + target->width; column++) {
            Element element;
            TRY(read_field(c, row, column, dtype, &element));
            if (dtype == DT_STRING) {
                element.string.data =
                    arena_copy(elements[i].arena, element.string.data, element.string.size);
            }
            text_append(&elements[i], &element, dtype_size(dtype));
        }
    }
    return OK;
}

// A row of the file is a row of the input; failing that, the file is one matrix, as in [1, ?, 4].
static Shape shape_for(const Target *target, int64_t rows) {
    Shape shape = info_shape(target->info);
    if (shape.rank == RANK_UNKNOWN && target->info->dtype == RN_STRING && target->width == 1) {
        return SHAPE(rows);
    }
    if (shape.rank > 0 && row_width(target->info) == target->width) {
        shape.dims[0] = rows;
        return shape;
    }
    if (shape.rank == 0 && rows == 1 && target->width == 1) {
        return shape;
    }
    Shape matrix = {0};
    while (matrix.rank + 2 < shape.rank) {
        shape_push(&matrix, 1);
    }
    if (shape.rank != 1 || rows != 1) {
        shape_push(&matrix, rows);
    }
    shape_push(&matrix, (Size)target->width);
    return matrix;
}

Status csv_inputs_next(CsvInputs *c, Arena *arena, int64_t most, Tensor *read, int64_t *rows) {
    Text *elements = NEW_ARRAY(arena, Text, c->targets.count);
    for (size_t i = 0; i < c->targets.count; i++) {
        elements[i].arena = arena;
    }
    for (*rows = 0; *rows < most; ++*rows) {
        const CsvRow *ahead = NULL;
        size_t count = 0;
        TRY(csv_peek(c->csv, &ahead, &count));
        if (count == 0) {
            break;
        }
        TRY(read_row(c, ahead, elements), "%s: line %jd", c->path, (intmax_t)ahead->line);
        csv_skip(c->csv, 1);
    }
    for (size_t i = 0; i < c->targets.count && elements[i].size; i++) {
        const Target *target = &c->targets.at[i];
        read[target->input] =
            (Tensor){stored_type(target), shape_for(target, *rows), elements[i].data};
    }
    return OK;
}

double csv_inputs_progress(const CsvInputs *inputs) {
    return csv_progress(inputs->csv);
}
