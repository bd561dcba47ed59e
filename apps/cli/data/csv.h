// Reading CSV files as people save them, a piece at a time, and writing fields safely.
#pragma once

#include "base/file.h"
#include "ir/dtype.h"

typedef struct CsvRow {
    const String *fields; // terminated, and without spaces around them unless quoted
    size_t count;         // at least 1; without empty fields at the end
    int64_t line;
} CsvRow;

static inline String csv_field(const CsvRow *row, size_t column) {
    return column < row->count ? row->fields[column] : (String){"", 0};
}

typedef struct Csv Csv;

bool path_is_csv(const char *path);
// Finds the separator: comma, semicolon, tab or bar.
MUST_CHECK Status csv_open(Arena *arena, const char *path, Csv **csv);
// The rows that have been read ahead: at least one, until the end. Blank rows are left out. They
// last until the call that follows the skipping of them all.
MUST_CHECK Status csv_peek(Csv *csv, const CsvRow **rows, size_t *count);
void csv_skip(Csv *csv, size_t count);
// The share of the file that has been read.
double csv_progress(const Csv *csv);

// Reads these columns. Fails where one is not exactly a value of this type.
MUST_CHECK Status csv_read_numbers(Csv *csv, const CsvRow *row, const size_t *columns, size_t count,
                                   DType dtype, void *data);
bool csv_is_number(const Csv *csv, String field);

// Quotes the text, so that a spreadsheet takes it as text and never as a formula.
void csv_write_text(Text *out, String text);
