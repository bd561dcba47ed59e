// Inputs from a CSV file: by the names in its header, or else its columns in order for one input.
#include "cli/records.h"

#include "api/examples.h"
#include "base/checked.h"
#include "base/wire.h"
#include "cli/data/csv.h"

#include <ctype.h>
#include <strings.h>
#include <unistr.h>

// Lines above the header, such as a title, that are looked through.
enum { MAX_PREAMBLE = 20 };

// The columns that feed one input.
typedef struct Target {
    const rn_tensor_info *info;
    size_t input;
    const Feature *feature; // where the column is one feature of the input's examples
    ARRAY(size_t) columns;
    void *values; // room for one row's
} Target;

struct CsvInputs {
    const char *path;
    Csv *csv;
    ARRAY(Target) targets;
    size_t column_count;
    bool has_total;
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

static void add_target(Arena *arena, CsvInputs *c, Target target, size_t column) {
    ARRAY_PUSH(arena, target.columns, column);
    ARRAY_PUSH(arena, c->targets, target);
}

// A row is the header if it has any of the names that --columns lists.
static Status match_listed(Arena *arena, CsvInputs *c, const InputFile *file, const CsvRow *row) {
    Target target = {file->info, file->index};
    const char *missing = NULL;
    for (char *rest = arena_printf(arena, "%s", file->columns); rest;) {
        const char *name = strsep(&rest, ",");
        size_t column = 0;
        TRY(find_column(row, name += strspn(name, " "), &column));
        if (column < row->count) {
            ARRAY_PUSH(arena, target.columns, column);
        } else {
            missing = name;
        }
    }
    if (target.columns.count) {
        REQUIRE(!missing, RN_INVALID_ARGUMENT, "line %jd: no column is named \"%s\"",
                (intmax_t)row->line, missing);
        ARRAY_PUSH(arena, c->targets, target);
    }
    return OK;
}

static Status match_header(Arena *arena, CsvInputs *c, const Loaded *loaded, const InputFile *file,
                           const CsvRow *row) {
    for (size_t i = 0; i < rn_signature_input_count(loaded->signature); i++) {
        const rn_tensor_info *info = rn_signature_input(loaded->signature, i);
        size_t column = 0;
        TRY(find_column(row, info->name, &column));
        if (column < row->count && row_width(info) <= 1 && (!file->info || info == file->info)) {
            add_target(arena, c, (Target){info, i}, column);
        }
    }
    bool finds_features = c->targets.count == 0;
    for (size_t i = 0; finds_features && i < c->features.count; i++) {
        const Feature *feature = &c->features.at[i];
        size_t column = 0;
        TRY(find_column(row, feature->name.data, &column));
        if (column < row->count) {
            add_target(arena, c, (Target){file->info, file->index, feature}, column);
        }
    }
    return OK;
}

// As R, spreadsheets, databases and Python write a value that is not there.
static bool is_missing(String field) {
    static const char *const marks[] = {"", "NA", "N/A", "#N/A", "NULL", "None", "?"};
    bool found = false;
    for (size_t i = 0; !found && i < COUNT_OF(marks); i++) {
        found = strcasecmp(field.data, marks[i]) == 0;
    }
    return found;
}

// Whether the row has words and no numbers.
static bool is_heading(const CsvInputs *c, const CsvRow *row) {
    bool has_words = false;
    for (size_t i = 0; i < row->count; i++) {
        if (csv_is_number(c->csv, row->fields[i])) {
            return false;
        }
        has_words = has_words || !is_missing(row->fields[i]);
    }
    return has_words;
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

static bool has_numbers(const CsvInputs *c, const CsvRow *rows, size_t count, size_t column) {
    enum { MAX_ROWS = 100 };
    bool found = false;
    for (size_t i = 0; !found && i < count && i < MAX_ROWS; i++) {
        found = csv_is_number(c->csv, csv_field(&rows[i], column));
    }
    return found;
}

// The model does not say which column belongs where, so the user hears what was taken.
static void note_order(Arena *arena, const CsvInputs *c, const CsvRow *header) {
    enum { MAX_SHOWN = 8 };
    const Target *target = c->targets.at;
    Text names = {.arena = arena};
    for (size_t i = 0; i < target->columns.count && i < MAX_SHOWN; i++) {
        text_puts(&names, i ? ", " : "");
        if (header) {
            json_write_string(&names, csv_field(header, target->columns.at[i]));
        } else {
            text_printf(&names, "%zu", target->columns.at[i] + 1);
        }
    }
    cli_note(
        "%s: input \"%s\" takes the columns %s%s in the file's order; --columns chooses by name",
        c->path, target->info->name, text_string(&names),
        target->columns.count > MAX_SHOWN ? " and so on," : ",");
}

// Without names, rows of words above the numbers are a title and a header.
static void take_all_columns(Arena *arena, CsvInputs *c, const InputFile *file, const CsvRow *rows,
                             size_t count) {
    size_t skipped = 0;
    bool is_numeric = file->info->dtype != RN_STRING;
    while (is_numeric && skipped + 1 < count && skipped < MAX_PREAMBLE &&
           is_heading(c, &rows[skipped])) {
        skipped++;
    }
    if (is_numeric && numbers_columns(arena, rows + skipped, count - skipped)) {
        cli_note("%s: taking line %jd, which counts from 0, as the header", c->path,
                 (intmax_t)rows[skipped].line);
        skipped++;
    }
    const CsvRow *header =
        skipped && rows[skipped - 1].count >= rows[skipped].count ? &rows[skipped - 1] : NULL;
    c->column_count = header ? header->count : rows[skipped].count;
    Target all = {file->info, file->index}, numbers = all;
    // A first column without a name holds row numbers.
    for (size_t i = header && header->fields[0].size == 0; i < c->column_count; i++) {
        ARRAY_PUSH(arena, all.columns, i);
        if (has_numbers(c, rows + skipped, count - skipped, i)) {
            ARRAY_PUSH(arena, numbers.columns, i);
        }
    }
    // Columns of words are left out where just the right number remains.
    bool drops = is_numeric && numbers.columns.count < all.columns.count && numbers.columns.count &&
                 numbers.columns.count == row_width(file->info);
    ARRAY_PUSH(arena, c->targets, drops ? numbers : all);
    if (drops || (header && all.columns.count > 1)) {
        note_order(arena, c, header);
    }
    csv_skip(c->csv, skipped);
}

static Status find_targets(Arena *arena, CsvInputs *c, const Loaded *loaded,
                           const InputFile *file) {
    const CsvRow *rows = NULL;
    size_t count = 0;
    TRY(csv_peek(c->csv, &rows, &count));
    REQUIRE(count, RN_INVALID_ARGUMENT, "it is empty");
    REQUIRE(file->info || !file->columns, RN_INVALID_ARGUMENT,
            "--columns is for one input: name that with -i NAME=FILE");
    for (size_t i = 0; i < count && i <= MAX_PREAMBLE; i++) {
        TRY(file->columns ? match_listed(arena, c, file, &rows[i])
                          : match_header(arena, c, loaded, file, &rows[i]));
        if (c->targets.count) {
            c->column_count = rows[i].count;
            csv_skip(c->csv, i + 1);
            return OK;
        }
    }
    REQUIRE(!file->columns, RN_INVALID_ARGUMENT, "no header has the columns %s", file->columns);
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
    for (size_t i = 0; i < c->targets.count; i++) {
        c->targets.at[i].values =
            arena_alloc(arena, c->targets.at[i].columns.count, dtype_size(DT_C128));
    }
    return OK;
}

// A quantised input's columns hold real values, which are quantised later, with a note.
static DType stored_type(const Target *target) {
    return target->info->scale_count ? DT_F32 : (DType)target->info->dtype;
}

// Fills `target->values`. Strings last only as long as the row.
static Status read_columns(CsvInputs *c, const CsvRow *row, const Target *target, DType dtype) {
    if (dtype != DT_STRING) {
        return csv_read_numbers(c->csv, row, target->columns.at, target->columns.count, dtype,
                                target->values);
    }
    for (size_t i = 0; i < target->columns.count; i++) {
        String field = csv_field(row, target->columns.at[i]);
        REQUIRE(!u8_check((const uint8_t *)field.data, field.size), RN_INVALID_ARGUMENT,
                "column %zu: the text is not UTF-8; save the file as \"CSV UTF-8\"",
                target->columns.at[i] + 1);
        ((String *)target->values)[i] = field;
    }
    return OK;
}

// An empty field is a feature that the example lacks.
static Status read_example(CsvInputs *c, const CsvRow *row, Text *examples) {
    Text out = {.arena = examples->arena};
    size_t opened = example_open(&out);
    for (size_t i = 0; i < c->targets.count; i++) {
        const Target *target = &c->targets.at[i];
        if (csv_field(row, target->columns.at[0]).size) {
            TRY(read_columns(c, row, target, target->feature->dtype));
            example_put(&out, target->feature->name,
                        &(Tensor){target->feature->dtype, SCALAR_SHAPE, target->values});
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
        TRY(read_columns(c, row, target, dtype));
        String *strings = target->values;
        for (size_t j = 0; dtype == DT_STRING && j < target->columns.count; j++) {
            strings[j].data = arena_copy(elements[i].arena, strings[j].data, strings[j].size);
        }
        text_append(&elements[i], target->values, target->columns.count * dtype_size(dtype));
    }
    return OK;
}

// A row of the file is a row of the input; failing that, the file is one matrix, as in [1, ?, 4].
static Shape shape_for(const Target *target, int64_t rows) {
    Shape shape = info_shape(target->info);
    if (shape.rank == RANK_UNKNOWN && target->info->dtype == RN_STRING &&
        target->columns.count == 1) {
        return SHAPE(rows);
    }
    if (shape.rank > 0 && row_width(target->info) == target->columns.count) {
        shape.dims[0] = rows;
        return shape;
    }
    if (shape.rank == 0 && rows == 1 && target->columns.count == 1) {
        return shape;
    }
    Shape matrix = {0};
    while (matrix.rank + 2 < shape.rank) {
        shape_push(&matrix, 1);
    }
    if (shape.rank != 1 || rows != 1) {
        shape_push(&matrix, rows);
    }
    shape_push(&matrix, (Size)target->columns.count);
    return matrix;
}

Status csv_inputs_next(CsvInputs *c, Arena *arena, int64_t most, Tensor *read, RowLines *lines) {
    Text *elements = NEW_ARRAY(arena, Text, c->targets.count);
    for (size_t i = 0; i < c->targets.count; i++) {
        elements[i].arena = arena;
    }
    *lines = (RowLines){c->path};
    while ((int64_t)lines->numbers.count < most) {
        const CsvRow *ahead = NULL;
        size_t count = 0;
        TRY(csv_peek(c->csv, &ahead, &count));
        if (count == 0) {
            break;
        }
        TRY(read_row(c, ahead, elements), "%s: line %jd", c->path, (intmax_t)ahead->line);
        if (!c->has_total && ahead->fields->size == 5 &&
            !strcasecmp(ahead->fields->data, "total")) {
            c->has_total = true;
            cli_note("%s: line %jd looks like a spreadsheet's total, and is run like any other row",
                     c->path, (intmax_t)ahead->line);
        }
        ARRAY_PUSH(arena, lines->numbers, ahead->line);
        csv_skip(c->csv, 1);
    }
    for (size_t i = 0; i < c->targets.count && elements[i].size; i++) {
        const Target *target = &c->targets.at[i];
        read[target->input] =
            (Tensor){stored_type(target), shape_for(target, (int64_t)lines->numbers.count),
                     elements[i].data};
    }
    return OK;
}

double csv_inputs_progress(const CsvInputs *inputs) {
    return csv_progress(inputs->csv);
}
