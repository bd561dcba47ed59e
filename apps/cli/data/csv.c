// CSV through libcsv.
#include "cli/data/csv.h"

#include "base/checked.h"
#include "cli/inputs.h"

#include <csv.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>
#include <uniconv.h>

enum { PIECE = 256 << 10, SNIFFED_LINES = 30, MAX_ROW_BYTES = 64 << 20 };

struct Csv {
    const File *file;
    uint64_t offset, row_start;
    struct csv_parser parser;
    char *piece;
    bool has_ended;
    char separator;
    char decimal_mark; // the one seen so far
    int64_t line;
    int last_ending;
    // Rows are read in pieces into one arena; a row that is still open moves to the other.
    Arena *arena, *other;
    ARRAY(String) fields;
    ARRAY(CsvRow) rows;
    size_t skipped;
};

bool path_is_csv(const char *path) {
    return path_has_suffix(path, ".csv") || path_has_suffix(path, ".tsv");
}

// The first separator that most lines have outside quotes. The comma is last, since it may be a
// decimal mark beside the others.
static char find_separator(const char *text, size_t size) {
    static const char candidates[] = "\t;|,";
    int having[sizeof candidates] = {0};
    int lines = 0;
    unsigned seen = 0;
    bool is_quoted = false;
    for (size_t i = 0; i <= size && lines < SNIFFED_LINES; i++) {
        char byte = i < size ? text[i] : '\n';
        const char *candidate = byte ? strchr(candidates, byte) : NULL;
        is_quoted ^= byte == '"';
        seen |= candidate && !is_quoted ? 1U << (candidate - candidates) : 0;
        if ((byte == '\n' || byte == '\r') && !is_quoted && seen) {
            for (int j = 0; candidates[j]; j++) {
                having[j] += (int)(seen >> j & 1);
            }
            lines++;
            seen = 0;
        }
    }
    for (int j = 0; candidates[j]; j++) {
        if (2 * having[j] > lines) {
            return candidates[j];
        }
    }
    return ',';
}

static void free_parser(void *parser) {
    csv_free(parser);
}

static Status convert_utf16(Arena *arena, const File **file) {
    String bytes;
    TRY(file_read_all(arena, *file, &bytes));
    size_t size = 0;
    uint8_t *text =
        u8_conv_from_encoding("UTF-16", iconveh_error, bytes.data, bytes.size, NULL, NULL, &size);
    REQUIRE(text, RN_INVALID_ARGUMENT, "%s starts as UTF-16, but is not", (*file)->path);
    arena_defer(arena, free, text);
    *file = file_from_memory(arena, (*file)->path, text, size);
    return OK;
}

static Status read_piece(Csv *csv, size_t *size) {
    *size = (size_t)int_min(PIECE, (int64_t)(csv->file->size - csv->offset));
    csv->piece[*size] = '\0';
    return file_read(csv->file, csv->offset, *size, csv->piece);
}

Status csv_open(Arena *arena, const char *path, Csv **opened) {
    Csv *csv = *opened = NEW(arena, Csv);
    *csv = (Csv){.piece = arena_alloc(arena, PIECE + 1, 1),
                 .line = 1,
                 .arena = arena_create(arena),
                 .other = arena_create(arena)};
    size_t size = 0;
    TRY(file_open(arena, path, &csv->file));
    TRY(read_piece(csv, &size));
    if (strncmp(csv->piece, "\xFF\xFE", 2) == 0 || strncmp(csv->piece, "\xFE\xFF", 2) == 0) {
        TRY(convert_utf16(arena, &csv->file));
        TRY(read_piece(csv, &size));
    }
    csv->offset = strncmp(csv->piece, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    const char *start = csv->piece + csv->offset;
    if (strncasecmp(start, "sep=", 4) == 0 && start[4]) { // as Excel reads it
        csv->separator = start[4];
        csv->offset += 5;
    } else {
        csv->separator = find_separator(start, size - csv->offset);
    }
    csv_init(&csv->parser, CSV_REPALL_NL | CSV_STRICT_FINI);
    csv_set_delim(&csv->parser, csv->separator);
    arena_defer(arena, free_parser, &csv->parser);
    return OK;
}

static void on_field(void *data, size_t size, void *context) {
    Csv *csv = context;
    ARRAY_PUSH(csv->arena, csv->fields, (String){arena_copy(csv->arena, data, size), size});
}

static void on_row(int ending, void *context) {
    Csv *csv = context;
    CsvRow row = {csv->fields.at, csv->fields.count, csv->line};
    csv->line += !(ending == '\n' && csv->last_ending == '\r' && row.count == 0);
    csv->last_ending = ending;
    for (size_t i = 0; i < row.count; i++) {
        for (const char *at = strchr(row.fields[i].data, '\n'); at; at = strchr(at + 1, '\n')) {
            csv->line++;
        }
    }
    while (row.count && row.fields[row.count - 1].size == 0) {
        row.count--;
    }
    if (row.count) {
        row.fields = (const String *)arena_copy(csv->arena, row.fields, row.count * sizeof(String));
        ARRAY_PUSH(csv->arena, csv->rows, row);
    }
    csv->fields.count = 0;
    csv->row_start = csv->offset;
}

static void forget_rows(Csv *csv) {
    Arena *old = csv->arena;
    const String *open = csv->fields.at;
    size_t count = csv->fields.count;
    csv->arena = csv->other;
    csv->other = old;
    memset(&csv->fields, 0, sizeof csv->fields);
    memset(&csv->rows, 0, sizeof csv->rows);
    csv->skipped = 0;
    for (size_t i = 0; i < count; i++) {
        on_field((void *)open[i].data, open[i].size, csv);
    }
    arena_reset(old);
}

Status csv_peek(Csv *csv, const CsvRow **rows, size_t *count) {
    if (csv->skipped == csv->rows.count) {
        forget_rows(csv);
    }
    while (csv->rows.count == 0 && !csv->has_ended) {
        size_t size = 0;
        TRY(read_piece(csv, &size));
        csv->offset += size;
        csv->has_ended = csv->offset == csv->file->size;
        bool parsed = csv_parse(&csv->parser, csv->piece, size, on_field, on_row, csv) == size &&
                      (!csv->has_ended || csv_fini(&csv->parser, on_field, on_row, csv) == 0);
        REQUIRE(parsed && csv->offset - csv->row_start <= MAX_ROW_BYTES, RN_INVALID_ARGUMENT,
                "%s: line %jd: a quotation is never closed, or the row is past the limit of %d MB",
                csv->file->path, (intmax_t)csv->line, MAX_ROW_BYTES >> 20);
    }
    *count = csv->rows.count - csv->skipped;
    *rows = *count ? csv->rows.at + csv->skipped : NULL;
    return OK;
}

void csv_skip(Csv *csv, size_t count) {
    csv->skipped += count;
}

double csv_progress(const Csv *csv) {
    return csv->has_ended ? 1 : (double)csv->offset / (double)csv->file->size;
}

enum { MAX_NUMBER = 128 };

// Copies a number as C spells it, and returns its decimal mark, if any.
static char respell(const Csv *csv, String field, char number[MAX_NUMBER]) {
    static const char MINUS[] = "\xE2\x88\x92";
    const char *at = field.data + strspn(field.data, " ");
    size_t size = 0;
    char mark = 0;
    if (strncmp(at, MINUS, sizeof MINUS - 1) == 0) {
        number[size++] = '-';
        at += sizeof MINUS - 1;
    }
    for (; *at && size + 1 < MAX_NUMBER; at++) {
        bool is_mark = *at == '.' || (*at == ',' && csv->separator != ',');
        mark = is_mark ? *at : mark;
        number[size++] = is_mark ? '.' : *at;
    }
    while (size && number[size - 1] == ' ') {
        size--;
    }
    number[at == field.data + field.size ? size : 0] = '\0';
    return mark;
}

static bool read_real(const char *number, double *value) {
    char *end = NULL;
    *value = strtod(number, &end);
    if (end == number && (strcasecmp(number, "true") == 0 || strcasecmp(number, "false") == 0)) {
        *value = strcasecmp(number, "true") == 0;
        return true;
    }
    return end != number && !*end;
}

bool csv_is_number(const Csv *csv, String field) {
    char number[MAX_NUMBER];
    double value = 0;
    respell(csv, field, number);
    return read_real(number, &value);
}

Status csv_read_number(Csv *csv, String field, DType dtype, void *data, size_t index) {
    char number[MAX_NUMBER];
    char mark = respell(csv, field, number);
    double value = 0;
    REQUIRE(field.size, RN_INVALID_ARGUMENT, "the value is missing");
    REQUIRE(read_real(number, &value), RN_INVALID_ARGUMENT, "\"%.40s\" is not a plain number",
            field.data);
    REQUIRE(!mark || !csv->decimal_mark || mark == csv->decimal_mark, RN_INVALID_ARGUMENT,
            "\"%s\" is ambiguous, since earlier numbers have '%c' as their decimal mark; save "
            "without thousands separators",
            field.data, csv->decimal_mark);
    csv->decimal_mark = mark ? mark : csv->decimal_mark;
    element_set(dtype, data, index, value);
    bool fits = isinf(element_get(dtype, data, index)) == isinf(value);
    if (!dtype_is_float(dtype) && !dtype_is_complex(dtype)) {
        fits = element_get(dtype, data, index) == value;
    }
    if (fits && dtype_is_integer(dtype) && fabs(value) >= 0x1p53) { // past what a double holds
        char *end = NULL;
        errno = 0;
        element_set_int(dtype, data, index,
                        dtype == DT_U64 ? (int64_t)strtoull(number, &end, 10)
                                        : strtoll(number, &end, 10));
        fits = !errno && !*end;
    }
    REQUIRE(fits, RN_INVALID_ARGUMENT, "%s does not fit in %s", field.data, dtype_name(dtype));
    return OK;
}

void csv_write_text(Text *out, String text) {
    text_putc(out, '"');
    size_t first = 0;
    while (first < text.size && text.data[first] == ' ') {
        first++;
    }
    if (first < text.size && text.data[first] && strchr("=+-@\t\r\n", text.data[first])) {
        text_putc(out, '\'');
    }
    for (size_t i = 0; i < text.size; i++) {
        text_append(out, "\"", text.data[i] == '"');
        text_putc(out, text.data[i]);
    }
    text_putc(out, '"');
}
