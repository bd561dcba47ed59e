// CSV. A whole line without quotes is split where it lies; libcsv reads all others.
#include "cli/data/csv.h"

#include "base/checked.h"
#include "base/decimal.h"
#include "cli/data/encoding.h"

#include <csv.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

enum { PIECE = 64 << 10, SNIFFED_LINES = 30, MAX_ROW_BYTES = 64 << 20 };
// The bytes after a field that may be read, so that digits can be taken a word at a time.
enum { SLACK = 8 };

struct Csv {
    const File *file;
    uint64_t offset, row_start;
    struct csv_parser parser;
    char *piece;
    bool has_ended, is_in_row; // libcsv holds the start of a row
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

// The comma is last, since it may be a decimal mark beside the others.
static const char SEPARATORS[] = "\t;|,";

// Counts of the first lines that are not blank.
typedef struct Census {
    int lines, separated;
    // For each separator: the lines that have it outside quotes, and all from the first of them on.
    int having[sizeof SEPARATORS], since[sizeof SEPARATORS];
} Census;

static void count_line(Census *census, unsigned seen) {
    census->lines++;
    census->separated += seen != 0;
    for (int i = 0; SEPARATORS[i]; i++) {
        census->having[i] += (int)(seen >> i & 1);
        census->since[i] += census->having[i] > 0;
    }
}

// The first that most lines have, apart from a title. One that comes and goes is the punctuation of
// a single column of text.
static char find_separator(const char *text, size_t size) {
    Census census = {0};
    unsigned seen = 0;
    bool is_quoted = false;
    for (size_t i = 0, line = 0; i <= size && census.lines < SNIFFED_LINES; i++) {
        char byte = i < size ? text[i] : '\n';
        const char *separator = byte ? strchr(SEPARATORS, byte) : NULL;
        is_quoted ^= byte == '"';
        seen |= separator && !is_quoted ? 1U << (separator - SEPARATORS) : 0;
        if ((byte == '\n' || byte == '\r') && !is_quoted) {
            if (i > line) {
                count_line(&census, seen);
            }
            line = i + 1;
            seen = 0;
        }
    }
    for (int i = 0; SEPARATORS[i]; i++) {
        int having = census.having[i];
        if (2 * having > int_max(census.separated, census.since[i]) &&
            (having > 1 || census.lines <= 2)) {
            return SEPARATORS[i];
        }
    }
    return ',';
}

static void free_parser(void *parser) {
    csv_free(parser);
}

static Status read_piece(Csv *csv, size_t *size) {
    *size = (size_t)int_min(PIECE, (int64_t)(csv->file->size - csv->offset));
    csv->piece[*size] = '\0';
    return file_read(csv->file, csv->offset, *size, csv->piece);
}

Status csv_open(Arena *arena, const char *path, Csv **opened) {
    Csv *csv = *opened = NEW(arena, Csv);
    *csv = (Csv){.piece = arena_alloc(arena, PIECE + SLACK, 1),
                 .line = 1,
                 .arena = arena_create(arena),
                 .other = arena_create(arena)};
    size_t size = 0;
    TRY(utf8_open(arena, path, &csv->file));
    TRY(read_piece(csv, &size));
    csv->offset = utf8_mark_size((String){csv->piece, size});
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
    char *copy = arena_alloc(csv->arena, size + SLACK, 1);
    ARRAY_PUSH(csv->arena, csv->fields, (String){memcpy(copy, size ? data : "", size), size});
}

// Moves the fields so far to a row. The first `kept` count even if they are empty.
static void end_row(Csv *csv, int ending, size_t kept) {
    CsvRow row = {csv->fields.at, csv->fields.count, csv->line};
    csv->line += !(ending == '\n' && csv->last_ending == '\r' && row.count == 0);
    csv->last_ending = ending;
    while (row.count > kept && row.fields[row.count - 1].size == 0) {
        row.count--;
    }
    bool is_fence = row.count == 1 && strncmp(row.fields->data, "```", 3) == 0; // from Markdown
    if (row.count && !is_fence) {
        row.fields = (const String *)arena_copy(csv->arena, row.fields, row.count * sizeof(String));
        ARRAY_PUSH(csv->arena, csv->rows, row);
    }
    csv->fields.count = 0;
    csv->row_start = csv->offset;
    csv->is_in_row = false;
}

static void on_row(int ending, void *context) {
    Csv *csv = context;
    int64_t inner_lines = 0;
    for (size_t i = 0; i < csv->fields.count; i++) {
        for (const char *at = csv->fields.at[i].data; (at = strchr(at, '\n')); at++) {
            inner_lines++;
        }
    }
    // A line of just "" is how a file of one column holds an empty value.
    end_row(csv, ending, csv->fields.count == 1);
    csv->line += inner_lines;
}

static bool is_blank(char byte) {
    return byte == ' ' || byte == '\t';
}

static void split_line(Csv *csv, char *at, char *line_end) {
    char ending = *line_end;
    for (bool has_more = at < line_end; has_more;) {
        char *end = memchr(at, csv->separator, (size_t)(line_end - at));
        has_more = end;
        end = end ? end : line_end;
        char *next = end + 1;
        while (at < end && is_blank(*at)) {
            at++;
        }
        while (at < end && is_blank(end[-1])) {
            end--;
        }
        *end = '\0';
        ARRAY_PUSH(csv->arena, csv->fields, (String){at, (size_t)(end - at)});
        at = next;
    }
    end_row(csv, ending, 0);
}

static bool parse_piece(Csv *csv, size_t size) {
    for (char *at = csv->piece, *end = at + size, *stop; at < end; at = stop + 1) {
        stop = at + strcspn(at, "\"\r\n");
        if (!csv->is_in_row && (*stop == '\n' || *stop == '\r')) {
            split_line(csv, at, stop);
            continue;
        }
        stop += strcspn(stop, "\r\n");
        size_t length = (size_t)(stop - at) + (stop < end);
        csv->is_in_row = true;
        if (csv_parse(&csv->parser, at, length, on_field, on_row, csv) != length) {
            return false;
        }
    }
    return !csv->has_ended || csv_fini(&csv->parser, on_field, on_row, csv) == 0;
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
        bool parsed = parse_piece(csv, size);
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

static Status read_any_number(Csv *csv, String field, DType dtype, void *data, size_t index) {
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
    bool fits = !isinf(element_get(dtype, data, index)) || strcasestr(number, "inf");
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

// Most fields are plain decimals, with the mark that has been seen.
static bool read_plain_number(int mark, String field, DType dtype, void *data, size_t index) {
    Decimal number;
    const char *end = field.data + field.size;
    if (decimal_read(field.data, end + SLACK, mark, &number) != end) {
        return false;
    }
    if (dtype == DT_F32) {
        return decimal_to_float(number, (float *)data + index);
    }
    double value;
    if (!decimal_to_double(number, &value)) {
        return false;
    }
    element_set(dtype, data, index, value);
    return element_get(dtype, data, index) == value && fabs(value) < 0x1p53;
}

Status csv_read_numbers(Csv *csv, const CsvRow *row, const size_t *columns, size_t count,
                        DType dtype, void *data) {
    for (size_t i = 0; i < count; i++) {
        String field = csv_field(row, columns[i]);
        if (!field.size || !read_plain_number(csv->decimal_mark ? csv->decimal_mark : EOF, field,
                                              dtype, data, i)) {
            TRY(read_any_number(csv, field, dtype, data, i), "column %zu", columns[i] + 1);
        }
    }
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
